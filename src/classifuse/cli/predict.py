"""classifuse predict"""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from classifuse.cli.options import READING, Reading, Scheduler, given, workers
from classifuse.cli.paths import check_paths, expand
from classifuse.cli.showing import say
from classifuse.errors import ClassifuseError


def predict(
    files: list[str],
    /,
    *,
    model: Path | None = None,
    method: str | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    like: Path | None = None,
    write: Literal["labels", "probabilities"] | None = None,
    max_error: float | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    reading: Reading = READING,
) -> None:
    """Apply a saved model, or a fixed rule, to new rows.

    For example,

        classifuse predict test/*.csv --model blend.cfz -o submission.csv

    Args:
        files: Each member's predictions, as FILE or NAME=FILE; for a model from train, one table.
        model: A model saved by compare or train.
        method: A fixed rule, which needs no model: mean, majority, median, min, max, product,
            trimmed-mean or borda.
        output: The .csv, .tsv or .parquet file to write; standard output by default.
        like: A sample submission, whose columns and row order the output takes.
        write: What the sample submission's one column holds, if its first rows do not show it.
        max_error: Leave undecided the rows that cannot be decided at this error rate, such as 0.05.
        jobs: The number of cores to use; all by default.
    """
    if (model is None) == (method is None):
        raise ClassifuseError("Give either --model FILE or a fixed rule, such as --method mean.")
    if write and not like:
        raise ClassifuseError("--write fills a sample submission's column, so it needs --like.")
    files = expand(files)
    check_paths([output], [*files, model, like])
    from classifuse.io import answers
    from classifuse.io.output import check_format, write_table
    from classifuse.io.submission import read_submission

    if output is not None:
        check_format(output)
    sample = None if like is None else read_submission(like)
    with workers(scheduler, jobs) as n_jobs:
        from classifuse.fusion.abstention import confidence_threshold
        from classifuse.io.new_rows import rows_for_model, rows_for_rule
        from classifuse.workflows.apply import decide_blocks

        if model is not None:
            new = rows_for_model(model, files, jobs, **given(reading))
        else:
            new = rows_for_rule(str(method), files, **given(reading))
        say(*new.notes)
        fuser = new.fuser.set_params(n_jobs=jobs)
        threshold = 0.0 if max_error is None else confidence_threshold(fuser, max_error)
        undecided = 0

        def answered() -> Any:
            nonlocal undecided
            at_once = n_jobs if scheduler and n_jobs else 1
            for block in decide_blocks(fuser, new.blocks, threshold, at_once):
                undecided += int((block.decisions.predicted < 0).sum())
                yield block

        if sample is None:
            table = answers.own_layout(answered(), fuser.classes_, new.id_name)
        else:
            positive = reading.positive or fuser.positive_
            plan = answers.plan_submission(sample, fuser.classes_, positive, write)
            say(answers.describe_plan(plan, fuser.classes_))
            if new.id_name is None or sample.id_name is None:
                say("Rows were paired with the sample submission's by position, not by id.")
            table = answers.submission_layout(answered(), fuser.classes_, sample, plan)
        n_rows = write_table(table, output, jobs)
    if max_error is not None:
        why = f"their probability is below {threshold:.4g}"
        if threshold > 1:
            why = f"out of fold, no threshold kept the error under {max_error:g}"
        say(f"{undecided:,} of {n_rows:,} rows are undecided" + (f": {why}." if undecided else "."))
    if output is not None:
        say(f"Wrote {n_rows:,} rows to {output}.")
