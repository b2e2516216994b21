# Generated from keel/api by `python -m keel.api.crd.generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- nodeconfigs.yaml
- keelconfigs.yaml
- nodeadmissions.yaml
- clustermaintenances.yaml
- noderollouts.yaml
- completedrevisions.yaml
- nodeconfigrevisions.yaml
- nodereports.yaml
- nodeplans.yaml
- nodeplanresults.yaml
