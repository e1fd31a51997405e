apiVersion: v1
kind: ServiceAccount
metadata:
  name: bellows
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bellows
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events] # to explain a slow start
    verbs: [list]
  - apiGroups: [""]
    resources: [secrets] # one for each pod, with its credential and its env
    verbs: [create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bellows
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bellows}
subjects:
  - {kind: ServiceAccount, name: bellows}
