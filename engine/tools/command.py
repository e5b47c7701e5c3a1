"""The `command` tool."""

import asyncio
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings

from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.errors import ToolError, unknown
from engine.core.values import JsonObject, load
from engine.net.failures import excerpt, maybe_done, misconfigured, not_done, refused
from engine.tools._command_files import OUTPUT_FOLDER, attach_output, copy_in
from engine.tools._process import Finished, run
from engine.tools._schema import attachment_list, closed, declared_effect, field, record


class Command(ToolsNode):
    name = "command"
    description = "Runs a program that the operator listed, without a shell."
    effect = "once"
    restricted_inputs = ("args", "attachments")
    config_schema = closed(
        "program",
        program=field("string", "Program", "Its name in the operator's list."),
        args=field("array", "Fixed arguments", "They follow the operator's own.", items={"type": "string"}),
        accept_codes=field(
            "array", "Accepted codes", "Exit codes beyond 0 that are no failure.", items={"type": "integer"}
        ),
        json=field(
            "boolean", "JSON output", "Whether to parse the standard output into `data`.", default=False
        ),
        attach_output=field(
            "boolean",
            "Attach output",
            "Whether the files that it writes to `output/` become attachments.",
            default=False,
        ),
        effect=declared_effect("once"),
    )
    input_schema = record(
        args=field(
            "array",
            "Arguments",
            "Values that follow the fixed arguments.",
            items={"type": ["string", "integer"]},
        ),
        stdin=field("string", "Standard input", "Text for the program to read."),
        attachments=attachment_list(
            "Files to copy to the program's folder. Their paths are its last arguments."
        ),
    )
    output_schema = record(
        "code",
        code=field("integer", "Exit code", "The program's exit code."),
        stdout=field("string", "Standard output", "What the program printed."),
        stderr=field("string", "Standard error", "What the program reported."),
        data=field(None, "Data", "The standard output as JSON, if the config asks for it."),
        attachments=attachment_list("The files that it wrote, if the config asks for them."),
    )

    def effect_for(self, config: JsonObject) -> str:
        return str(config.get("effect", self.effect))

    def check_config(self, config: JsonObject) -> list[str]:
        try:
            _listed(config["program"])
        except ToolError as error:
            return [str(error)]
        return []

    def check_available(self, config: JsonObject) -> None:
        _listed(config["program"])

    def host_for(self, input_data: JsonObject, config: JsonObject) -> str | None:
        return f"command {config['program']}"

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        config = context.config
        name, once = config["program"], self.effect_for(config) == "once"
        argv = _argv(
            [*_listed(name), *config.get("args", ())], [str(each) for each in input_data.get("args", ())]
        )
        with TemporaryDirectory(prefix="toolsnode-", ignore_cleanup_errors=True) as home:
            try:
                argv += await copy_in(input_data.get("attachments", []), Path(home), context)
                if config.get("attach_output"):
                    await asyncio.to_thread(Path(home, OUTPUT_FOLDER).mkdir)
                stdin, limit = input_data.get("stdin", "").encode(), settings.TOOLSNODE_COMMAND_MAX_BYTES
                done = await run(argv, stdin, home=home, max_bytes=limit, key=context.idempotency_key)
            except OSError as error:
                raise not_done(
                    f"The program '{name}' could not start: {error.strerror}.", "command"
                ) from None
            output = _checked_output(done, config, once=once)
            if config.get("attach_output"):
                output["attachments"] = await attach_output(Path(home), context, once=once)
        return output


def _checked_output(done: Finished, config: JsonObject, *, once: bool) -> JsonObject:
    name, limit = config["program"], settings.TOOLSNODE_COMMAND_MAX_BYTES
    if done.overflowed:
        message = f"The program '{name}' printed more than {limit:,} bytes (TOOLSNODE_COMMAND_MAX_BYTES)."
        raise maybe_done(message, once=True) if once else refused(message, "too_large")
    if done.code < 0:
        raise maybe_done(f"The program '{name}' was ended by signal {-done.code}.", once=once, kind="command")
    if done.code not in (0, *config.get("accept_codes", ())):
        said = excerpt(done.stderr or done.stdout, end=True)
        raise ToolError(f"The program '{name}' exited with {done.code}. {said}".strip(), kind="command")
    try:
        return _output(done, as_json=config.get("json", False))
    except (ValueError, RecursionError) as error:
        message = f"The program '{name}' finished, but its output cannot be read: {error}"
        raise (maybe_done(message, once=True) if once else refused(message, "bad_reply")) from None


def _listed(name: str) -> list[str]:
    if name not in (programs := settings.TOOLSNODE_COMMANDS):
        raise misconfigured(
            f"{unknown('program', name, programs)} The operator lists them in TOOLSNODE_COMMANDS."
        )
    try:
        argv = shlex.split(programs[name]) if isinstance(programs[name], str) else programs[name]
    except ValueError:
        argv = None
    if not (argv and isinstance(argv, list) and all(isinstance(each, str) for each in argv)):
        raise misconfigured(f"In TOOLSNODE_COMMANDS, '{name}' must be a command line or a list of arguments.")
    return argv


def _argv(fixed: list[str], given: list[str]) -> list[str]:
    if "--" not in fixed and (option := next((each for each in given if each.startswith("-")), None)):
        raise refused(
            f"The argument '{excerpt(option)}' would be read as an option. "
            "End the config's `args` with '--' to pass it as a value."
        )
    if any("\0" in each for each in (*fixed, *given)):
        raise refused("An argument may not hold a NUL character.")
    return [*fixed, *given]


def _output(done: Finished, *, as_json: bool) -> JsonObject:
    stdout = done.stdout.decode()
    output = {"code": done.code, "stdout": stdout, "stderr": done.stderr.decode(errors="backslashreplace")}
    return output | ({"data": load(stdout)} if as_json else {})
