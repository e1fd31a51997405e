package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows/bellows/cluster/link"
)

// progress is what one try at a launch leaves for the next.
type progress struct {
	// secret is set while that exists.
	secret *corev1.Secret
	// forbidden says that the server has turned the pod away, as for a quota.
	forbidden bool
}

// Create makes a secret that holds the ticket, and then the pod. Both have the
// executor's name, so neither can be made twice.
//
// The secret is the pod's controller. "kubectl drain" refuses a pod that has none.
// The pod then owns the secret too, so that neither outlasts the other, even with no scheduler.
func (m *Manager) Create(ctx context.Context, launch link.Launch) error {
	pod, err := podOf(launch)
	if err != nil {
		return fmt.Errorf("%w: %w", link.ErrRefused, err)
	}
	m.mu.Lock()
	p := cmp.Or(m.launches[launch.ID], &progress{})
	m.launches[launch.ID] = p
	m.mu.Unlock()
	if err := m.create(ctx, launch, pod, p); err != nil {
		return classify(err)
	}
	m.forgetLaunch(launch.ID)
	return nil
}

// create keeps no secret for a pod that must wait. Secrets cannot be listed, so only the state would know of it.
func (m *Manager) create(ctx context.Context, launch link.Launch, pod *corev1.Pod, p *progress) (err error) {
	podMayExist := p.secret != nil
	if !podMayExist {
		if p.forbidden {
			err = m.send(ctx, m.request(http.MethodPost, "pods").Param("dryRun", metav1.DryRunAll).Body(pod), nil)
		}
		if err == nil {
			p.secret, err = m.createSecret(ctx, launch)
		}
		if err != nil {
			return err
		}
	}
	pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "Secret", Name: pod.Name, UID: p.secret.UID, Controller: new(true)})
	var made corev1.Pod
	err = m.send(ctx, m.request(http.MethodPost, "pods").Body(pod), &made)
	switch {
	case err == nil:
		p.secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: made.Name, UID: made.UID}}
		// The right to patch secrets would also read them. If this fails, Remove still deletes it.
		_ = m.send(ctx, m.request(http.MethodPut, "secrets").Name(pod.Name).Body(p.secret), nil)
	case apierrors.IsAlreadyExists(err):
		return nil
	case apierrors.IsForbidden(err) && !podMayExist:
		*p = progress{forbidden: true}
		_ = m.delete(ctx, "secrets", pod.Name) // or else createSecret or Remove does
	}
	return err
}

func (m *Manager) createSecret(ctx context.Context, launch link.Launch) (*corev1.Secret, error) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: objectName(launch.ID), Labels: labels(launch)},
		Data:       map[string][]byte{ticketFile: launch.Ticket}, Immutable: new(true),
	}
	var made corev1.Secret
	err := m.send(ctx, m.request(http.MethodPost, "secrets").Body(secret), &made)
	if apierrors.IsAlreadyExists(err) {
		// An answer was lost, and with no right to read secrets, the next try must make another. It has no pod yet.
		_ = m.delete(ctx, "secrets", secret.Name)
	}
	if err != nil {
		return nil, err
	}
	return &made, nil
}

func (m *Manager) forgetLaunch(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.launches, id)
}

// classify tells a launch that is wrong from one that must wait. A full quota is like a full cluster.
func classify(err error) error {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		apierrors.IsForbidden(err) && !strings.Contains(err.Error(), "exceeded quota") {
		return fmt.Errorf("%w: %w", link.ErrRefused, err)
	}
	return err
}

// Stop drains through an annotation and not a deletion, because a kubelet cannot
// be made to cut short a grace period that has begun.
func (m *Manager) Stop(ctx context.Context, id string, force bool) error {
	pod, _ := m.facts(id)
	if pod.started && !force {
		return m.annotate(ctx, pod.name, map[string]any{stopAnnotation: "drain"})
	}
	if !pod.running && !force { // its node may be late to say that it has started, so it gets its own grace
		return unlessGone(m.send(ctx, m.request(http.MethodDelete, "pods").Name(pod.name), nil))
	}
	err := m.delete(ctx, "pods", pod.name)
	if err == nil && pod.started && pod.inLongGrace {
		return fmt.Errorf("pod %s is terminating and its executor does not answer; if it stays, end its container on the node", pod.name)
	}
	return err
}

// Remove keeps the end of the pod's log, and deletes the secret and the pod. While the pod is there, it is tried again.
func (m *Manager) Remove(ctx context.Context, id string) error {
	m.forgetLaunch(id)
	pod, listed := m.facts(id)
	if pod.started {
		m.keepLog(ctx, id, pod.name)
	}
	if pod.running { // without its secret it would be collected, with a long grace in which a sidecar keeps the GPUs
		if err := m.delete(ctx, "pods", pod.name); err != nil {
			return err
		}
	}
	if err := m.delete(ctx, "secrets", objectName(id)); err != nil || !listed || pod.running {
		return err // a pod that turns up yet goes with its secret
	}
	return m.delete(ctx, "pods", pod.name)
}

// shortGrace is in seconds. With none at all, a pod's record goes and its processes may stay.
const shortGrace = 1

func (m *Manager) delete(ctx context.Context, resource, name string) error {
	return unlessGone(m.send(ctx, m.request(http.MethodDelete, resource).Name(name).Param("gracePeriodSeconds", strconv.Itoa(shortGrace)), nil))
}

// Protect tells Cluster Autoscaler and Karpenter whether they may evict the pod.
func (m *Manager) Protect(ctx context.Context, id string, protect bool) error {
	annotations := map[string]any{safeToEvict: "true", doNotDisrupt: nil}
	if protect {
		annotations = map[string]any{safeToEvict: "false", doNotDisrupt: "true"}
	}
	return m.annotate(ctx, objectName(id), annotations)
}

func (m *Manager) annotate(ctx context.Context, name string, annotations map[string]any) error {
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}}) // it holds only text
	return unlessGone(m.send(ctx, m.request(http.MethodPatch, "pods").Name(name).SetHeader("Content-Type", string(types.MergePatchType)).Body(patch), nil))
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
