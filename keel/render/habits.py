"""Expressions that are valid, but do not do what they do in Helm, or what they seem to."""

import functools
import itertools
import re
from collections.abc import Iterator

from keel.gotemplate import errors, lexer, nodes

# What Keel's function takes first and Helm's takes last, and how many arguments both have.
_SUBJECT_FIRST = {"replace": ("text", 3), "contains": ("text", 2), "join": ("list", 2)}
_HAS_A_SUFFIX = re.compile(r"\$?\.(Node\.(Kernel|KubeletVersion)|Cluster\.KubernetesVersion)")
_MAY_BE_MISSING = re.compile(r"(\$?\.(?:Node\.Labels|Node\.Annotations|Context(?:\.\w+)*))\.(\w+)")
_CONDITION = re.compile(r"\$?\.Node\.Conditions\.\w+")
_SWITCH = re.compile(r"\$?\.Values\.(\w*([eE]nable|[dD]isable)d?|(enable|disable|use|is)[A-Z_]\w*)")
_VALUE = re.compile(r"\$?\.Values\.\w+")
_IN_A_CONTEXT = re.compile(r"\$?\.Context\.[\w.]+")
_LONGEST_SPELLING = 200
_MOST_WARNINGS = 20
_MOST_COMMANDS = 20


def find(template: nodes.Template, source: str) -> Iterator[tuple[int, str]]:
    """Yield the position of each, and a warning that says what to write."""
    reader = _Reader(source)
    bodies = [template.body, *(each for each in template.definitions.values() if each is not template.body)]
    return itertools.islice((each for body in bodies for each in reader.in_body(body)), _MOST_WARNINGS)


class _Reader:
    def __init__(self, source: str) -> None:
        self._source = source

    @functools.cached_property
    def _tokens(self) -> dict[int, str]:
        return {token.position: token.text for token in lexer.tokens(self._source)}

    def in_body(self, body: nodes.Body) -> Iterator[tuple[int, str]]:
        for statement in body:
            match statement:
                case nodes.Pipeline():
                    yield from self._in_operand(statement)
                case nodes.Include(pipeline=nodes.Pipeline() as pipeline):
                    yield from self._in_operand(pipeline)
                case nodes.Range():
                    yield from self._in_operand(statement.pipeline)
                    yield from self.in_body([*statement.body, *statement.otherwise])
                case nodes.Conditional():
                    for pipeline, branch in statement.branches:
                        if message := not statement.sets_dot and self._text_as_condition(pipeline):
                            yield pipeline.position, message
                        yield from self.in_body([pipeline, *branch])
                    yield from self.in_body(statement.otherwise)

    def _in_operand(self, operand: nodes.Operand) -> Iterator[tuple[int, str]]:
        if isinstance(operand, nodes.Chain):
            yield from self._in_operand(operand.base)
        elif isinstance(operand, nodes.Pipeline):
            commands = operand.commands[:_MOST_COMMANDS]
            doubts = ((each.head.position, self._doubt(operand, index)) for index, each in enumerate(commands))
            if first := next(((position, message) for position, message in doubts if message), None):
                yield first
            for command in operand.commands:
                for each in (command.head, *command.arguments):
                    yield from self._in_operand(each)

    def _doubt(self, pipeline: nodes.Pipeline, index: int) -> str | None:
        name, arguments = _name(pipeline.commands[index]), _arguments(pipeline.commands[: index + 1])
        if _is_misordered(name, arguments, is_piped=bool(index)):
            spelling = _shown(self._spell_commands(pipeline.commands))
            if name == "regexReplaceAll":
                return f"regexReplaceAll takes the text second, but a pipe gives it last. Write: {spelling}"
            how = "but a pipe gives it last" if index else "unlike Helm's"
            return f"{name} takes the {_SUBJECT_FIRST[name][0]} first, {how}. Write: {spelling}"
        if name == "default" and len(arguments) == 2:
            return self._default(*arguments)
        if name == "semverCompare" and len(arguments) == 2:
            return self._semver(*arguments)
        if name == "toYaml" and arguments and _VALUE.fullmatch(value := self._spell(arguments[0])):
            is_indented = any(_name(each) in ("indent", "nindent") for each in pipeline.commands[index + 1 :])
            fix = f"If it holds YAML, write: fromYaml {value} | toYaml"
            return f"{value} is text, so toYaml writes it as one string. {fix}" if is_indented else None
        if name in ("lt", "le", "gt", "ge") and len(arguments) == 2:
            left, right = map(self._spell, arguments)
            if _IN_A_CONTEXT.fullmatch(left) and _IN_A_CONTEXT.fullmatch(right):
                return f"{name} compares two context values as text. For numbers, write: {name} (int {left}) {right}"
        return None

    def _default(self, fallback: nodes.Operand, value: nodes.Operand) -> str | None:
        first, second = _shown(self._spell(fallback)), _shown(self._spell(value))
        if _string(value) and not isinstance(fallback, nodes.Constant):
            return f"default takes the fallback first, so this always gives {second}. Write: default {second} {first}"
        if isinstance(fallback, nodes.Constant) and isinstance(fallback.value, int | float):
            return f'default takes only strings. Write: default "{first}" (toString {second})'
        if key := _MAY_BE_MISSING.fullmatch(second):
            spelling = f'default {first} (index {key[1]} "{key[2]}")'
            return f"{second} fails if the key is missing, even with default. Write: {spelling}"
        return None

    def _semver(self, constraint: nodes.Operand, version: nodes.Operand) -> str | None:
        text, fact = _string(constraint), self._spell(version)
        if not text or re.search(rb"[0-9xX*]-\w", text) or not _HAS_A_SUFFIX.fullmatch(fact):
            return None
        spelling = f"semverCompare {_shown(self._spell(constraint))} (regexFind `[0-9.]*[0-9]` {fact})"
        return f"this is always false for a version with a suffix, such as -generic or -eks-1234. Write: {spelling}"

    def _text_as_condition(self, pipeline: nodes.Pipeline) -> str | None:
        command = pipeline.commands[-1]
        is_negated = _name(command) == "not" and len(command.arguments) == 1
        subject = command.arguments[0] if is_negated else command.head
        if not isinstance(subject, nodes.Chain):
            return None
        text = self._spell(subject)
        true, false = ("True", "False") if _CONDITION.fullmatch(text) else ("true", "false")
        if not (_CONDITION.fullmatch(text) or _SWITCH.fullmatch(text)):
            return None
        return f'{text} is text, so "{false}" counts as true. Write: {"ne" if is_negated else "eq"} {text} "{true}"'

    def _spell(self, operand: nodes.Operand) -> str:
        """Return the operand as an argument, with the arguments inside it in Keel's order."""
        match operand:
            case nodes.Constant():
                return self._tokens[operand.position]
            case nodes.Variable() | nodes.FunctionName():
                return operand.name
            case nodes.Chain():
                base = "" if isinstance(operand.base, nodes.Dot) else self._spell(operand.base)
                return ".".join([base, *operand.names])
            case nodes.Pipeline():
                text = self._spell_commands(operand.commands)
                names = f"{', '.join(operand.variables)} {'=' if operand.assigns else ':='} " * bool(operand.variables)
                return f"({names}{text})"
        return "."

    def _spell_commands(self, commands: list[nodes.Command]) -> str:
        text = ""
        for index, command in enumerate(commands):
            name, words = _name(command), [self._spell(each) for each in command.arguments]
            if _is_misordered(name, _arguments(commands[: index + 1]), is_piped=bool(index)):
                is_bare = index == 1 and not commands[0].arguments
                subject = (text if is_bare else f"({text})") if index else words.pop()
                words.insert(name == "regexReplaceAll", subject)
                text = " ".join([name, *words])
            else:
                text += " | " * bool(index) + " ".join([self._spell(command.head), *words])
            if index == _MOST_COMMANDS:
                return f"{text} ..."
        return text


def _is_misordered(name: str, arguments: list[nodes.Operand], *, is_piped: bool) -> bool:
    if name == "regexReplaceAll":
        return is_piped and len(arguments) == 3 and _string(arguments[1]) is not None
    if name not in _SUBJECT_FIRST or len(arguments) != _SUBJECT_FIRST[name][1]:
        return False
    first, last_is_fixed = _string(arguments[0]), isinstance(arguments[-1], nodes.Constant)
    if is_piped:  # A pipe that gives a fixed last argument to a variable first one is in Keel's order.
        return first is not None or not last_is_fixed
    if name == "replace":  # In Keel's order, a fixed text holds what is replaced.
        return first is not None and (old := _string(arguments[1])) is not None and not (old and old in first)
    is_a_list_of_words = name == "contains" and re.search(rb"\w[ ,|]+\w", first or b"")
    return first is not None and not last_is_fixed and not is_a_list_of_words


def _arguments(commands: list[nodes.Command]) -> list[nodes.Operand]:
    """Return the last command's arguments, and then what is piped into it."""
    *before, command = commands
    if len(before) == 1 and not before[0].arguments:
        return [*command.arguments, before[0].head]
    return [*command.arguments, *([nodes.Pipeline(0, [], False, before)] if before else [])]


def _name(command: nodes.Command) -> str:
    return command.head.name if isinstance(command.head, nodes.FunctionName) else ""


def _string(operand: nodes.Operand) -> bytes | None:
    return operand.value if isinstance(operand, nodes.Constant) and isinstance(operand.value, bytes) else None


def _shown(spelling: str) -> str:
    return errors.excerpt(spelling, _LONGEST_SPELLING)
