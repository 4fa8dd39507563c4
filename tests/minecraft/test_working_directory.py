"""The options that memq writes over MineRL's own."""

from memq.minecraft.client.working_directory import populate_working_directory


def test_working_directory_sets_peaceful_difficulty(minerl_source, tmp_path):
    populate_working_directory(tmp_path, minerl_source / "minerl/Malmo/Minecraft", port=9000)
    lines = (tmp_path / "options.txt").read_text().splitlines()
    assert [line for line in lines if line.startswith("difficulty:")] == ["difficulty:0"]
