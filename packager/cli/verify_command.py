from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from helia_aot.targets.cpus import Cpu
from packager.cli.groups import ModelAndCard
from packager.cli.options import AllowUserCode, DataFiles, Json, MoreData


def command(
    draft: ModelAndCard,
    data: DataFiles,
    more: MoreData = None,
    true_label: Annotated[
        str | None, Option("--true-label", metavar="LABEL", help="What all of the data shows.")
    ] = None,
    min_accuracy: Annotated[
        float | None,
        Option("--min-accuracy", help="Fail under this accuracy: 0.9, or 90. 0 allows chance."),
    ] = None,
    features: Annotated[
        Path | None,
        Option(
            "--features",
            metavar="FILE",
            help="Your training's features for the same data: .npy or CSV.",
        ),
    ] = None,
    report: Annotated[
        Path | None, Option("--report", metavar="FILE.html", help="Write a page with charts.")
    ] = None,
    cpu: Annotated[
        Cpu | None,
        Option("--cpu", help="The core to run on. Default: cortex-m55, or host with no QEMU."),
    ] = None,
    allow_user_code: AllowUserCode = False,
    as_json: Json = False,
) -> None:
    """Replay a recording through the compiled pack and through LiteRT, and compare them.

    \b
    Example: bento-pack verify fall.tflite --data fall_sample.csv --report fall.html
    """
    from packager.cli.terminal import err, out, print_json
    from packager.cli.verify_report import print_findings
    from packager.commands.verify.report import write_report
    from packager.commands.verify.run import VerifyOptions, verify

    options = VerifyOptions(cpu, true_label, features, min_accuracy, allow_user_code)
    findings = verify(draft, [*data, *(more or ())], options)
    if report:
        write_report(findings, report)
    if as_json:
        print_json(findings.as_json())
    else:
        print_findings(findings)
        if report:
            out.print(f"Wrote {report}")
    for failure in findings.failures:
        err.print(f"error: {failure}")
    if not as_json:
        out.print(findings.last_line(), style="red" if findings.failures else "green")
    if findings.failures:
        raise Exit(1)
