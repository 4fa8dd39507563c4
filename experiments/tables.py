"""The tables of the results page, as Markdown."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from experiments.grids import SWEEPS, load_grids
from experiments.groups import RunGroup
from experiments.records import EvalCondition, RunRecord
from memq.analysis.paper_results import get_published_result
from memq.analysis.statistics import Estimate
from memq.analysis.table_export import format_markdown_grid
from memq.analysis.tables import Column, Metric, format_estimate
from memq.networks.settings import NETWORKS
from memq.tasks.i_maze import LENGTHS
from memq.tasks.paper import get_paper_task
from memq.tasks.registry import BUILTIN_TASKS
from memq.world.splits import TEST_SPLITS

_METRICS: tuple[Metric, ...] = ("reward", "success", "fail")
_DEVICE_LABELS = {"cpu": "CPU", "cuda": "GPU"}
_TRAINING_MAP_LABELS = {"authors": "the authors' maps", "generated": "generated maps"}
_SWEEP_LABELS = {
    "authors": "`fast`",
    "generated": "`fast`, trained on generated maps",
    "networks": "learning rate search",
    "paper-memory": "trained with the paper's memory size",
    "paper-curve": "`paper`, stopped early",
}
_CONDITION_LABELS: dict[EvalCondition, str] = {
    "paper-memory": "... with the paper's memory size",
    "fresh": "... on fresh maps",
}


def format_summary_table(groups: Sequence[RunGroup]) -> str:
    """Format the test success of each task, for the paper's best network and for `groups`.

    There is a column for each device and source of training maps that `groups` has a run for.
    """
    available = {(group.first_run.device, group.first_run.sweep) for group in groups}
    setups = [key for key in product(_DEVICE_LABELS, _TRAINING_MAP_LABELS) if key in available]
    headings = [
        f"memq on a {_DEVICE_LABELS[device]}, trained on {_TRAINING_MAP_LABELS[sweep]}"
        for device, sweep in setups
    ]
    rows = [["Task", "The paper's best", *headings]]
    for task in BUILTIN_TASKS:
        paper_task = get_paper_task(task)
        size = LENGTHS["unseen"][-1] if task == "i-maze" else None
        splits = [split for split in paper_task.splits if split in TEST_SPLITS]
        columns = [Column(split, size, "success") for split in splits]
        row = [f"{paper_task.title}, length {size}" if size else paper_task.title]
        row.append(" / ".join(_format_best_published(task, column) for column in columns))
        for device, sweep in setups:
            # The generated I-Mazes equal the authors', so one sweep fills both columns.
            candidates = _filter_groups(groups, task, "authors" if task == "i-maze" else sweep)
            group = next((group for group in candidates if group.first_run.device == device), None)
            row.append(
                " / ".join(_format_scores(group, "authors", columns)) if group else "not run"
            )
        rows.append(row)
    return format_markdown_grid(rows)


def format_length_table(groups: Sequence[RunGroup]) -> str:
    """Format the success of `groups` and of the paper's networks at each I-Maze test length."""
    columns = [Column("unseen", length, "success") for length in LENGTHS["unseen"]]
    return _format_comparison(groups, "i-maze", {str(column.size): column for column in columns})


def format_split_table(groups: Sequence[RunGroup], task: str) -> str:
    """Format the metrics of `groups` and of the paper's networks on the splits of `task`."""
    splits = [split for split in get_paper_task(task).splits if split != "valid"]
    columns_by_heading = {
        f"{split} {metric}": Column(split, None, metric) for split in splits for metric in _METRICS
    }
    return _format_comparison(groups, task, columns_by_heading)


def format_test_set_table(groups: Sequence[RunGroup]) -> str:
    """Format each test set's size, overlap with the training maps, and oracle success."""
    count_headings = ["Maps", "Overlap", "Overlap up to rotation"]
    rows = [["Task", "Trained on", "Test set", *count_headings, "Oracle success"]]
    for task, sweep in product(BUILTIN_TASKS, _TRAINING_MAP_LABELS):
        matching_groups = _filter_groups(groups, task, sweep)
        if task == "i-maze" or not matching_groups:
            continue
        labels = [get_paper_task(task).title, _TRAINING_MAP_LABELS[sweep]]
        for eval_set in matching_groups[0].first_run.eval_sets:
            if eval_set.split not in TEST_SPLITS:
                continue
            name = f"fresh {eval_set.split}" if eval_set.condition == "fresh" else eval_set.split
            counts = eval_set.map_count, eval_set.overlap_count, eval_set.rotated_overlap_count
            cells = ("" if count is None else f"{count:,}" for count in counts)
            rows.append([*labels, name, *cells, _format_cell(Estimate(eval_set.oracle_success))])
    return format_markdown_grid(rows, 3)


def format_run_table(groups: Sequence[RunGroup]) -> str:
    """Format a row for each of `groups`, listing the time and success of every seed."""
    splits = ("valid", *TEST_SPLITS)
    headings = ["Task", "Agent", "Learning rate", "Maps", "Steps", "Seeds", "Seconds", *splits]
    rows = [[*headings, "Hardware"]]
    for group in groups:
        first_run = group.first_run
        row = [
            get_paper_task(first_run.task).title,
            _format_label(first_run),
            f"{first_run.learning_rate:g}",
            f"{first_run.train_map_count:,}",
            f"{first_run.steps / 1e6:.1f}M",
            ", ".join(str(run.seed) for run in group.runs),
            ", ".join(f"{run.seconds:.0f}" for run in group.runs),
        ]
        for split in splits:
            scores = filter(None, (run.get_score("authors", split) for run in group.runs))
            row.append(", ".join(_format_cell(Estimate(score.success)) for score in scores))
        row.append("; ".join(dict.fromkeys(run.hardware for run in group.runs)))
        rows.append(row)
    return format_markdown_grid(rows, 2)


def list_missing_runs(groups: Sequence[RunGroup]) -> Iterator[str]:
    """Yield phrases that name the parts of the sweeps that `groups` has no run of."""
    sweeps_by_gap = defaultdict(list)
    for sweep in SWEEPS:
        for gap in _describe_gaps(groups, sweep):
            sweeps_by_gap[gap].append(f"`{sweep}`")
    for gap, sweeps in sweeps_by_gap.items():
        yield f"{', '.join(sweeps)} on {gap}"
    if all(group.first_run.device != "cuda" for group in groups):
        yield "any sweep on a GPU"


def _describe_gaps(groups: Sequence[RunGroup], sweep: str) -> Iterator[str]:
    """Name the tasks of `sweep` that `groups` lacks, or lacks for some networks."""
    missing_tasks = []
    for grid in load_grids(sweep):
        for task in map(str, grid["task"]):
            nets = {group.first_run.net for group in _filter_groups(groups, task, sweep)}
            missing_nets = [str(net).upper() for net in grid["net"] if net not in nets]
            if not nets:
                missing_tasks.append(task)
            elif missing_nets:
                yield f"{get_paper_task(task).title} with {', '.join(missing_nets)}"
    other_tasks = [task for task in BUILTIN_TASKS if task not in missing_tasks]
    if len(other_tasks) == 1:
        yield f"any task but {get_paper_task(other_tasks[0]).title}"
    elif missing_tasks:
        yield ", ".join(get_paper_task(task).title for task in missing_tasks)


def _format_comparison(
    groups: Sequence[RunGroup], task: str, columns_by_heading: dict[str, Column]
) -> str:
    """Format the rows of `groups` on `task` above the paper's, omitting empty rows."""
    columns = list(columns_by_heading.values())
    rows = []
    for sweep in "authors", "paper-memory", "generated", "networks":
        for group in _filter_groups(groups, task, sweep):
            labels: dict[EvalCondition, str] = {"authors": _format_label(group.first_run)}
            for condition, label in (labels | _CONDITION_LABELS).items():
                cells = _format_scores(group, condition, columns)
                rows.append([label, str(len(group.runs)), *cells])
    for net in NETWORKS:
        cells = [
            _format_cell(get_published_result(task, net, *column), column.metric)
            for column in columns
        ]
        rows.append([f"The paper's {net.upper()}", "", *cells])
    header = ["Agent", "Seeds", *columns_by_heading]
    return format_markdown_grid([header, *(row for row in rows if any(row[2:]))])


def _filter_groups(groups: Sequence[RunGroup], task: str, sweep: str) -> list[RunGroup]:
    return [
        group for group in groups if (group.first_run.task, group.first_run.sweep) == (task, sweep)
    ]


def _format_best_published(task: str, column: Column) -> str:
    results = filter(None, (get_published_result(task, net, *column) for net in NETWORKS))
    return _format_cell(Estimate(max(result.mean for result in results)))


def _format_scores(group: RunGroup, condition: EvalCondition, columns: list[Column]) -> list[str]:
    return [
        _format_cell(group.estimate_score(condition, column), column.metric) for column in columns
    ]


def _format_label(run: RunRecord) -> str:
    label = f"{run.net.upper()}, {_SWEEP_LABELS[run.sweep]}"
    return f"{label}, GPU" if run.device == "cuda" else label


def _format_cell(estimate: Estimate | None, metric: Metric = "success") -> str:
    return " ".join(format_estimate(estimate, metric)).strip()
