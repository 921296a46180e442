"""The memory of `headcount watch` over many frames, on Linux.

    python -m benchmarks.long_watch room.mp4 100000

The clip is looped to that many frames, and every frame is processed.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import write_looped_video
from test_support.paths import HEADCOUNT_COMMAND

REPORT_COUNT = 10


def main(clip_path: str, frame_count: int) -> None:
    with tempfile.TemporaryDirectory() as directory:
        write_looped_video(clip_path, frame_count, video_path := Path(directory, "long.mp4"))
        command = [*HEADCOUNT_COMMAND, "watch", video_path, "--every=0", "--format=jsonl"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            for frame_number, _ in zip(range(1, frame_count + 1), process.stdout, strict=False):
                if frame_number % (frame_count // REPORT_COUNT) == 0:
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    megabytes = int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6
                    print(f"{frame_number:9,} frames {megabytes:7.1f} MB", flush=True)
            process.kill()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
