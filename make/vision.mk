# SPDL, a peer of the `photos` benchmark, decodes with the system's FFmpeg.

.PHONY: ffmpeg

peer-vision: ffmpeg

ffmpeg:
	@scripts/system-packages.sh libavdevice59
