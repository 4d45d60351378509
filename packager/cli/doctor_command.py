from dataclasses import asdict
from typing import Annotated

from typer import Option

from packager.base.errors import PackError
from packager.cli.options import Json, Port, Sdk, Yes
from packager.commands.doctor.findings import Finding, State, problems

KitTest = Annotated[
    bool, Option("--kit", help="Flash a probe, and test the signs and units of the kit's IMU feed.")
]


def command(
    kit: KitTest = False,
    sdk: Sdk = None,
    port: Port = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Show what is installed, what is missing, and how to get it.

    Example: bento-pack doctor --sdk bento-firmware-template-mtb-mpy
    """
    from packager.boards.target import find_sdk, find_target
    from packager.cli.terminal import Terminal, out
    from packager.commands.doctor.feed_test import conclusion, examine_feed
    from packager.commands.doctor.setup import examine_setup

    if kit:
        target = find_target(find_sdk(sdk), port)
        findings = examine_feed(target, port, yes, Terminal())
        _show(findings, as_json)
        verdict = conclusion(findings, target.virtual)
        if not as_json:
            out.print(verdict)
    else:
        findings = examine_setup(find_sdk(sdk), port)
        _show(findings, as_json)
        if subjects := problems(findings):
            raise PackError(f"These need attention: {', '.join(subjects)}.")


def _show(findings: list[Finding], as_json: bool) -> None:
    from packager.cli.terminal import out, print_json

    if as_json:
        print_json({"passed": not problems(findings), "findings": [*map(asdict, findings)]})
        return
    styles = {State.OK: "green", State.ABSENT: "yellow", State.PROBLEM: "bold red"}
    width = max(len(finding.subject) for finding in findings) + 2
    for finding in findings:
        out.print(f"{finding.state:9}", style=styles[finding.state], end="")
        out.print(f"{finding.subject:{width}}{finding.found}")
        for line in finding.advice.splitlines():
            out.print(" " * (9 + width) + line, style="dim")
