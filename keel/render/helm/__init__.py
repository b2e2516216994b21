"""Helm's template functions. A module here is loaded when a template first calls one of its functions.

Where Helm swallows an error and goes on with a zero or an empty string, these raise ExecError. No message of theirs
is safe for a Secret: keel.render.render decides what a sensitive config may show.
"""

import importlib

from keel.gotemplate.limits import Budget
from keel.gotemplate.values import ANY, STRING, Function, Value


def _deferred(path: str, *parameters: str, variadic: str | None = None) -> Function:
    module, name = path.split(".")

    def run(budget: Budget, *arguments: Value) -> Value:
        budget.spend(2 + len(arguments))
        result: Value = getattr(importlib.import_module(f"{__name__}.{module}"), name)(budget, *arguments)
        return result

    return Function(run, parameters, variadic)


FUNCTIONS = {
    "add": _deferred("numbers.add", variadic=ANY),
    "sub": _deferred("numbers.subtract", ANY, ANY),
    "mul": _deferred("numbers.multiply", ANY, variadic=ANY),
    "div": _deferred("numbers.divide", ANY, ANY),
    "mod": _deferred("numbers.remainder", ANY, ANY),
    "min": _deferred("numbers.least", ANY, variadic=ANY),
    "max": _deferred("numbers.greatest", ANY, variadic=ANY),
    "int": _deferred("numbers.to_int", ANY),
    "atoi": _deferred("numbers.atoi", STRING),
    "quantity": _deferred("numbers.quantity", ANY),
    "indent": _deferred("strings.indent", "int", STRING),
    "nindent": _deferred("strings.nindent", "int", STRING),
    "splitList": _deferred("strings.split_list", STRING, STRING),
    "hasPrefix": _deferred("strings.has_prefix", STRING, STRING),
    "hasSuffix": _deferred("strings.has_suffix", STRING, STRING),
    "trimPrefix": _deferred("strings.trim_prefix", STRING, STRING),
    "trimSuffix": _deferred("strings.trim_suffix", STRING, STRING),
    "trunc": _deferred("strings.trunc", "int", STRING),
    "sha256sum": _deferred("strings.sha256sum", STRING),
    "b64dec": _deferred("strings.b64dec", STRING),
    "toString": _deferred("strings.to_string", ANY),
    "list": _deferred("containers.make_list", variadic=ANY),
    "dict": _deferred("containers.make_dict", variadic=ANY),
    "hasKey": _deferred("containers.has_key", ANY, STRING),
    "keys": _deferred("containers.keys", variadic=ANY),
    "has": _deferred("containers.has", ANY, ANY),
    "first": _deferred("containers.first", ANY),
    "last": _deferred("containers.last", ANY),
    "sortAlpha": _deferred("containers.sort_alpha", ANY),
    "uniq": _deferred("containers.uniq", ANY),
    "empty": _deferred("containers.empty", ANY),
    "coalesce": _deferred("containers.coalesce", variadic=ANY),
    "ternary": _deferred("containers.ternary", ANY, ANY, "bool"),
    "required": _deferred("containers.required", STRING, ANY),
    "fail": _deferred("containers.fail", STRING),
    "toJson": _deferred("encode.to_json", ANY),
    "toYaml": _deferred("encode.to_yaml", ANY),
    "fromJson": _deferred("decode.from_json", STRING),
    "fromYaml": _deferred("decode.from_yaml", STRING),
    "regexMatch": _deferred("regex.match", STRING, STRING),
    "regexFind": _deferred("regex.find", STRING, STRING),
    "regexReplaceAll": _deferred("regex.replace_all", STRING, STRING, STRING),
    "semverCompare": _deferred("semver.compare", STRING, STRING),
}

# What to write for those of Helm's functions that Keel does not have.
INSTEAD = {
    name: advice
    for names, advice in {
        "include": 'Write template "name" . instead. Its output cannot be piped.',
        "tpl": "Keel renders a template once, and never a value.",
        "split splitn": 'Use splitList, as in index (splitList "." X) 0.',
        "squote": "Use printf \"'%s'\" if the text has no single quote, or else quote.",
        "get dig pluck": 'Use index MAP "key", which gives an empty string for a missing key.',
        "int64": "Use int, which has 64 bits.",
        "add1": "Use add 1.",
        "addf subf mulf divf float64 floor ceil round": "Use whole numbers, as in div (mul X 25) 100.",
        "fromYamlArray fromJsonArray": "Use fromYaml or fromJson, which read lists too.",
        "lookup env": "Pass the value in with spec.valuesFrom.",
        "now date uuidv4 randAlpha randAlphaNum randAscii randNumeric randInt shuffle": (
            "Keel offers nothing random or timed, since it would change the file on every run."
        ),
    }.items()
    for name in names.split()
}
