// Package kubernetes runs each executor in a pod. Give its [Manager] to [link.New] for a cluster driver.
//
// It needs rights in one namespace only: to create, list, watch, patch and delete
// pods, to read their logs and events, and to create, update and delete secrets.
package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	// requestsInFlight takes the place of a limit on the rate, so that a burst goes as fast as the server can take it.
	requestsInFlight = 16
	// requestTimeout is for all but a watch and a log.
	requestTimeout = time.Minute
)

// A Manager is a [link.Manager], a [link.Protector] and a [link.Diagnoser].
type Manager struct {
	client          *rest.RESTClient
	host, namespace string
	turns           *semaphore.Weighted

	mu sync.Mutex
	// pods are those that the watch has shown, by executor.
	pods map[string]podFacts
	// launches are those whose pods have yet to be made.
	launches map[string]*progress
	kept     []keptLog
}

// Load finds the cluster: by the pod's service account, else in $KUBECONFIG or
// ~/.kube/config. A context selects the latter. It also returns the default namespace.
func Load(context string) (config *rest.Config, namespace string, err error) {
	if config, err := rest.InClusterConfig(); err == nil && context == "" {
		namespace, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
		return config, string(namespace), err
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil
	file := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	if config, err = file.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		err = errors.New("there is no cluster to use: this is not a pod with a service account, and neither $KUBECONFIG nor ~/.kube/config names one")
	} else if err == nil {
		namespace, _, err = file.Namespace()
	}
	return config, namespace, err
}

// New returns a Manager for one namespace. It sends no request.
func New(config *rest.Config, namespace string) (*Manager, error) {
	// The clientset would bring every API group, and register them at each start of the program.
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Pod{}, &corev1.PodList{}, &corev1.Secret{}, &corev1.EventList{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)

	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeProtobuf
	config.UserAgent, config.QPS, config.WarningHandler = cmp.Or(config.UserAgent, "bellows"), -1, rest.NoWarnings{}
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Manager{
		client: client, host: client.Get().URL().Host, namespace: namespace,
		turns: semaphore.NewWeighted(requestsInFlight), launches: make(map[string]*progress),
	}, nil
}

func (m *Manager) String() string {
	return fmt.Sprintf("Kubernetes at %s, namespace %s", m.host, m.namespace)
}

func (m *Manager) request(verb, resource string) *rest.Request {
	return m.client.Verb(verb).Namespace(m.namespace).Resource(resource)
}

// send sends a request in its turn, and decodes the answer unless into is nil.
func (m *Manager) send(ctx context.Context, request *rest.Request, into runtime.Object) error {
	return m.inTurn(ctx, func() error {
		result := request.Timeout(requestTimeout).Do(ctx)
		if into == nil {
			return result.Error()
		}
		return result.Into(into)
	})
}

func (m *Manager) inTurn(ctx context.Context, call func() error) error {
	if err := m.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.turns.Release(1)
	return call()
}
