import io

import av
import pytest
from PIL import Image

from headcount.errors import VideoError
from headcount.media.video.decoders import PacketDecoder
from test_support.videos import SMALL_IMAGE, compute_mean_error, encode_video


@pytest.mark.parametrize("is_progressive", [False, True])
def test_jpeg_truncated_at_any_offset_is_damaged(is_progressive):
    buffer = io.BytesIO()
    Image.fromarray(SMALL_IMAGE).save(buffer, "JPEG", quality=90, progressive=is_progressive)
    content = buffer.getvalue()
    with av.open(io.BytesIO(content)) as container:
        decoder = PacketDecoder(container.streams.video[0])
    for length in [*range(700, len(content) - 20, 97), content.rfind(b"\xff\xda")]:
        assert decoder.decode(av.Packet(content[:length]))
        with pytest.raises(VideoError, match="damaged"):
            decoder.get_image()
    assert decoder.decode(av.Packet(content))
    assert compute_mean_error(decoder.get_image(), SMALL_IMAGE) < 8


def test_live_frames_use_the_containers_display_matrix_and_aspect_ratio(tmp_path):
    def configure_stream(stream):
        stream.set_display_rotation(0, hflip=True)
        stream.cctx.sample_aspect_ratio = 2

    images = [SMALL_IMAGE[:, ::-2]] * 3
    path = encode_video(tmp_path / "a.mp4", images, configure_stream=configure_stream)
    with av.open(path) as container:
        decoder = PacketDecoder(container.streams.video[0])
        packets = [packet for packet in container.demux() if packet.size]
    assert sum(map(decoder.decode, packets)) == 3
    assert compute_mean_error(decoder.get_image(), SMALL_IMAGE) < 9
