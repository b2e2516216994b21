"""The table: each target, its figures and its result."""

from typing import NamedTuple

from tests.bench import new_node, role
from tests.bench.measure import COUNT, MANY
from tests.bench.tools import Ansible, CFEngine, Keel, Puppet
from tests.upgrade import releases


class Row(NamedTuple):
    work: str
    keel: str
    against: str = ""
    ratio: str = ""
    target: str = ""
    result: str = ""


def _seconds(value):
    return f"{value:.3g} s"


def _mebibytes(value):
    return f"{value:.1f} MiB"


def _result(met):
    return "met" if met else "missed"


def _compare(work, ours, other, theirs, *, most=None, below=None, unit=_seconds):
    target = f"≤ {most}" if most else f"< {below}" if below else ""
    if theirs is None:
        return Row(work, unit(ours), f"{other}: missing", "", target, "not judged" if target else "")
    ratio = ours / theirs
    result = _result(ratio <= most if most else ratio < below) if target else ""
    return Row(work, unit(ours), f"{other}: {unit(theirs)}", f"{ratio:.3g}", target, result)


def changed(measured):
    times, work = measured.edit_and_repair(), "One changed file, API write to disk"
    ansible = measured.one_changed(Ansible)
    yield _compare(f"{work}, warm", times["edit"], Ansible.name, ansible, most=0.15)
    for peer, most in ((Puppet, None), (CFEngine, 1)):
        yield _compare(f"{work}, warm", times["edit"], peer.name, measured.one_changed(peer), most=most)
    yield _compare(f"{work}, warm, after a pause", times["alone"], CFEngine.name, measured.one_changed(CFEngine))
    yield _compare(f"{work}, engine not yet started", times["first"], Ansible.name, ansible)


def new(measured):
    ours = measured.all_new(Keel)
    for peer, most in ((Ansible, 0.3), (Puppet, 1), (CFEngine, None)):
        yield _compare("100 new files, `keel apply`", ours, peer.name, measured.all_new(peer), most=most)


def stock_role(measured):
    ours, theirs = measured.stock_role(role.Keel), measured.stock_role(role.Ansible)
    yield _compare("A role of 40 stock tasks, `keel apply`", ours, Ansible.name, theirs, most=0.08)


def joining(measured):
    work = "A new node with 30 configs and 5 restarts, registration to the taint's removal"
    if reason := new_node.missing(releases.LAST):
        yield Row(work, "", reason, result="skipped")
    else:
        ours, theirs = measured.joining(None), measured.joining(releases.LAST)
        yield _compare(work, ours, f"Keel at {releases.LAST}", theirs, most=0.33)


def one_pass(measured):
    passes, work = measured.one_pass(), "100 correct files, one pass of the agent"
    yield _compare(f"{work}, no Ansible", passes["pass"], CFEngine.name, measured.all_correct(CFEngine), below=1)
    yield Row(f"{work}: API writes", str(passes["writes"]), target="0", result=_result(not passes["writes"]))


def correct(measured, peers=((Puppet, 0.2), (CFEngine, None))):
    ours = measured.all_correct(Keel)
    for peer, most in peers:
        yield _compare("100 correct files, `keel apply`", ours, peer.name, measured.all_correct(peer), most=most)


def drift(measured):
    times = measured.edit_and_repair()
    yield _compare("A drifted file, warm", times["repair"], "one changed file", times["edit"], most=2)


def idle(measured):
    states, peak = measured.idle(), measured.peak(Puppet)
    for state, title in (("idle", "Idle agent"), ("warm", "Idle agent, engine still warm")):
        used = states[state]
        work = f"{title}: PSS of {used.processes} process{'es' if used.processes > 1 else ''}"
        yield _compare(work, used.pss, "Puppet's peak", peak, below=1, unit=_mebibytes)
        if state == "idle":
            yield Row(work, _mebibytes(used.pss), target="< 45 MiB", result=_result(used.pss < 45))
        share = used.core_percent
        yield Row(f"{title}: share of a core", f"{share:.2f}%", target="< 0.5%", result=_result(share < 0.5))
        yield Row(f"{title}: API writes", str(used.writes), target="0", result=_result(not used.writes))


def scale(measured):
    few, many = measured.seeded(COUNT), measured.seeded(MANY)
    for way, title in (("pass", "one pass of the agent"), ("apply", "`keel apply`")):
        yield _compare(f"1,000 correct files, {title}", many[way], "100 files", few[way], most=12)


def scale_new(measured):
    many, few = measured.all_new(Keel, MANY), measured.all_new(Keel)
    yield _compare("1,000 new files, `keel apply`", many, "100 files", few, most=12)


def imports(measured):
    heavy = measured.tool(Keel).imports_of_validate() & {"ansible", "ansible_runner", "kubernetes"}
    work = "`keel validate`: imports of Ansible or the Kubernetes client"
    yield Row(work, ", ".join(sorted(heavy)) or "none", target="none", result=_result(not heavy))


DEFAULT = {
    "changed": changed,
    "new": new,
    "role": stock_role,
    "node": joining,
    "pass": one_pass,
    "correct": correct,
    "drift": drift,
    "idle": idle,
    "scale": scale,
    "imports": imports,
}
SLOW = {"correct-ansible": lambda measured: correct(measured, [(Ansible, None)]), "scale-new": scale_new}
