"""classifuse demo"""

import tempfile
from dataclasses import replace
from pathlib import Path

from classifuse.cli.options import OUTPUT, Output
from classifuse.cli.paths import check_paths
from classifuse.cli.showing import progress_bar, say, show


def demo(*, examples: Path | None = None, output: Output = OUTPUT) -> None:
    """Run the main job on bundled data, and write a report.

    For example,

        classifuse demo --examples tutorial

    Args:
        examples: Also write the demo's files to this new folder, to try the other commands on.
    """
    check_paths([output.report], [])
    with progress_bar("Fusing") as progress:
        from classifuse.io.examples import check_unused, write_examples
        from classifuse.workflows.compare import compare
        from classifuse.workflows.demo import make_example

        if examples is not None:
            check_unused(examples)
        example = make_example(output.seed, output.jobs)
        say(*example.out_of_fold.notes)
        result = compare(
            example.out_of_fold, random_state=output.seed, n_jobs=output.jobs, progress=progress
        )
    if examples is not None:
        write_examples(example, examples)
    page = output.report or Path(tempfile.mkdtemp(prefix="classifuse-"), "demo.html")
    show(result, replace(output, report=page), example.out_of_fold.notes)
    if examples is not None:
        say(f"Example files: {examples.resolve()}")
