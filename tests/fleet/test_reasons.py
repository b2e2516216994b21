"""Every CamelCase string in the code of a run counts as a reason, unless it is listed here as something else."""

import ast
import re

from keel.api.v1 import status
from keel.registry import catalog
from tests.bed import tools

PACKAGE, DOCS = tools.REPOSITORY / "keel", tools.REPOSITORY / "docs"
CODE_OF_A_RUN = [
    *(f"{package}/**/*.py" for package in ("ansible_runtime", "engine", "host", "reconcile", "registry")),
    *(f"{package}/**/*.py" for package in ("boot", "builtin", "bundles", "render", "rollback", "state")),
    *(f"api/validation/{name}.py" for name in ("duration", "names", "problems", "units")),
    *(f"api/v1/{name}.py" for name in ("references", "selector", "source")),
    "kube/triggers.py",
    "fleet/requests.py",
    "fleet/status/causes.py",
    "fleet/status/model.py",
    "fleet/status/summarize.py",
]
NEVER_IN_AN_ENTRY = {
    "why a run starts": "ClockSetBack FirstRun IntervalElapsed Requested Resumed Retry RevisionChanged SpecChanged "
    "TriggerChanged ConflictChanged DependencyChanged RoleChanged Maintenance Deleted",
    "how a visit ends": "ChangeFailed NodeDeleted Uncordoned WindowClosed Withdrawn",
    "before any run, or with no cluster": "CannotRevert DuplicateType InvalidRolesPath HostNetworkMissing WouldChange "
    "HistoryUnreadable InvalidYAML InvalidRepository InvalidRequirement",
    "phases in the journal": "Applying BackingUp Done Restarting RollingBack Verifying",
    "only in check mode": "AfterStep ChangeOpen HealthCheckOwed",
    "only in a plan": "AfterDependency KeelConfigUnseen RestartOwed RolledBack SecretWithheld",
    "systemd's words": "ActiveState ConditionResult ConditionTimestampMonotonic InvocationID Job LoadState Result "
    "ActiveEnterTimestampMonotonic LoadError NeedDaemonReload RemainAfterExit SubState Type "
    "Alias BindsTo BoundBy CanStop ConsistsOf DropInPaths RefuseManualStart RequiredBy Requires TriggeredBy UpheldBy "
    "WantedBy Id ExecMainCode ExecMainStatus ListInhibitors "
    "StopPropagatedFrom Systemd ConflictedBy Conflicts PropagatesStopTo After Before Options What Where",
    "the kernel's words": "Hugepagesize MemAvailable SwapFree",
    "package managers' words": "CacheDir IgnorePkg Installing Name None Provides Removing Version "
    "AllowRedirect CaInfo SslCert SslKey Timeout "
    "Architecture Downgrading Groups IgnoreGroup Inst Package Purging Replaces Skipping Updating Upgrading",
    "Ansible's words": "Cipher FinalQueue InvalidSignature Template UnifiedTaskResult",
    "sshd's words": "AuthorizedKeysFile UsePAM",
    "HTTP headers": "Accept Authorization",
    "Docker's words": "Username",
    "distributions and file systems": "Btrfs Bottlerocket BusyBox CoreOS Flatcar NixOS Talos",
    "Kubernetes' words": "ConfigMap Secret DoesNotExist Exists In NotIn Ready True",
    "our own fields' values": "Cluster Node Reboot Reload Restart Revert Values",
    "names in templates, and YAML's words": "Context Image PullPolicy PullSecrets False Null",
    "our own words": "Audit Change ConfigState Connection EnsureResult Facts Immediate Model Record Registry Set Use "
    "Checksums Entry Statement",
}


def reasons_in_the_code():
    trees = [ast.parse(path.read_text()) for pattern in CODE_OF_A_RUN for path in PACKAGE.glob(pattern)]
    values = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    words = {each for each in values if isinstance(each, str) and re.fullmatch(r"[A-Z][a-z][A-Za-z]*", each)}
    declared = {each.pending_reason for each in catalog.load() if each.built_in and each.pending_reason}
    return {*words, *declared, status.ROLLBACK_INCOMPLETE} - set(" ".join(NEVER_IN_AN_ENTRY.values()).split())


def reasons_in_the_docs():
    page = (DOCS / "how-to/troubleshoot.md").read_text().partition("\n## Reasons\n")[2]
    return set(re.findall(r"`([A-Z][a-z][A-Za-z]*)`", page))


def test_troubleshooting_explains_every_reason_and_no_other():
    assert reasons_in_the_code() == reasons_in_the_docs()
