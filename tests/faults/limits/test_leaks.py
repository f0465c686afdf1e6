"""What the mixed load found to be kept for too long."""

from segments.simulated import SimulatedDisk
from tests.segments.folder import TOPIC, Folder


def test_files_that_were_removed_are_not_kept_in_memory_until_the_checkpoint():
    folder = Folder(SimulatedDisk())
    folder.add([b"value"])
    folder.delete(TOPIC)
    folder.commit()
    folder.upkeep().run()
    assert folder.checkpoint().syncs == []
