"""Read public keys as people paste them. sshd passes over a line that it cannot use, so such a line is refused here."""

import base64
import re

from keel.builtin.shared import params

_POINT_BYTES = {"nistp256": 65, "nistp384": 97, "nistp521": 133}
# The size of each field that follows the type's name in a key. None stands for any.
_FIELDS: dict[str, tuple[int | None, ...]] = {
    "ssh-rsa": (None, None),
    "ssh-ed25519": (32,),
    "sk-ssh-ed25519@openssh.com": (32, None),
    "sk-ecdsa-sha2-nistp256@openssh.com": (8, 65, None),
    **{f"ecdsa-sha2-{curve}": (8, size) for curve, size in _POINT_BYTES.items()},
}
_RSA_BITS = range(1024, 16384 + 1)
_TYPE = r"(?:ssh|ecdsa|sk)-[\w@.-]+"
_OPTION = r'([\w-]+)(="(?:\\"|[^"])*+")?'
_LINE = re.compile(
    rf"(?:(?!{_TYPE}[ \t])(?P<options>{_OPTION}(?:,{_OPTION})*)[ \t]+)?"
    rf"(?P<type>{_TYPE})[ \t]+(?P<data>[^ \t]+)(?P<comment>.*)"
)
_FLAG = re.compile(
    r"restrict|cert-authority|(no-)?((agent|port|x11)-forwarding|pty|user-rc|touch-required|verify-required)"
)
_VALUES = {
    **dict.fromkeys(("command", "from", "principals"), ".*"),
    "environment": r"\w+=.*",
    "expiry-time": r"\d{4}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])[0-5]\d([0-5]\d)?)?(?i:Z|UTC)?",
    "permitlisten": r"(.*[:/])?(\*|[\w-]+)",
    "permitopen": r".*[:/](\*|[\w-]+)",
    "tunnel": r"\d+|(?i:any)",
}


def parse(text: str) -> list[str]:
    """Return each key's line once, without blank lines and comment lines. No error quotes the text."""
    if "PRIVATE KEY" in text or "PuTTY-User-Key-File" in text:
        raise params.invalid("authorized_keys holds a private key. Give its public key, and treat this one as exposed.")
    if "BEGIN SSH2 PUBLIC KEY" in text:
        raise params.invalid("authorized_keys is in PuTTY's format. Convert it with ssh-keygen -i -f FILE.")
    stripped = (line.replace("\ufeff", "").strip() for line in re.split(r"[\r\n]", text))
    lines = [line for line in stripped if line and not line.startswith("#")]
    for number, line in enumerate(lines, 1):
        if fault := _fault(line):
            raise params.invalid(f"Key {number} of authorized_keys {fault}.")
    return list(dict.fromkeys(lines))


def _fault(line: str) -> str:
    if not (found := _LINE.fullmatch(line)) or re.search(r"[\x00-\x08\x0b-\x1f\x7f]", line):
        return "is not a public key. Give each on one line, as in its .pub file"
    if "-cert-" in found["type"]:
        return "is a certificate, which sshd ignores there. Give its authority's key, after the option cert-authority"
    if found["type"] not in _FIELDS:
        return "has a type that sshd does not accept. Use an Ed25519, ECDSA or RSA key"
    name, *fields = _fields(found["data"]) or [b""]
    sizes = _FIELDS[found["type"]]
    whole = len(fields) == len(sizes) and all(
        size in (None, len(each)) for size, each in zip(sizes, fields, strict=True)
    )
    if name != found["type"].encode() or not whole:
        return "is damaged, cut short or wrapped over lines. Copy it again, on one line"
    if name == b"ssh-rsa" and (bits := int.from_bytes(fields[1]).bit_length()) not in _RSA_BITS:
        return f"has {bits} bits, which sshd does not accept. Make a new key"
    if re.search(rf"{_TYPE}[ \t]+AAAA", found["comment"]):
        return "has a second key on its line. Put each on a line of its own"
    return _fault_in_options(found["options"] or "")


def _fault_in_options(options: str) -> str:
    given = [(name.lower(), value) for name, value in re.findall(_OPTION, options)]
    for position, (name, value) in enumerate(given, 1):
        if not (name in _VALUES if value else _FLAG.fullmatch(name)):
            return f'has an option that sshd does not know, number {position}. Write them as in no-pty,from="10.0.0.1"'
        if value and not re.fullmatch(_VALUES[name], value[2:-1], re.ASCII):
            return f"has a value for {name} that sshd does not accept. See `man sshd` for its form"
    names = [name for name, _ in given]
    if repeated := [name for name in ("command", "from", "principals") if names.count(name) > 1]:
        return f"has the option {repeated[0]} twice. Give it once"
    if "principals" in names and "cert-authority" not in names:
        return "has the option principals without cert-authority. Add that, or remove it"
    return ""


def _fields(data: str) -> list[bytes]:
    """Return the strings of a key, each of which has its length before it, or nothing if they do not add up."""
    try:
        rest = base64.b64decode(data, validate=True)
    except ValueError:
        return []
    fields = []
    while rest:
        if (end := 4 + int.from_bytes(rest[:4])) > len(rest):
            return []
        fields.append(rest[4:end])
        rest = rest[end:]
    return fields
