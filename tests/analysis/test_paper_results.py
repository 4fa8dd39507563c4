"""Recognition of the authors' map sets."""

from memq.analysis import paper_results
from memq.tasks.paper import get_paper_task
from memq.tasks.registry import BUILTIN_TASKS, load_maps
from memq.world.maps import MapSet
from memq.world.settings import MapSettings


def test_is_authors_set_recognizes_archive_splits(archive):
    for name, task in zip(BUILTIN_TASKS, map(get_paper_task, BUILTIN_TASKS), strict=True):
        for split in set(task.splits) - {"valid"}:
            maps = load_maps(name, split, MapSettings(source=archive))
            assert paper_results.is_authors_set(name, split, maps), (name, split)
        assert not paper_results.is_authors_set(name, split, MapSet(list(maps)[1:]))
