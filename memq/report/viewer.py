"""Serializes episodes for the page's viewer, `page/viewer.js`."""

import base64
import io

import numpy as np
from PIL import Image

from memq.evaluation.traces import EpisodeTrace
from memq.visualization.episode_view import EpisodeView

_MIN_WEIGHT = 0.005  # omitting smaller attention weights keeps the size linear in the step count


def encode_data_uri(media_type: str, data: bytes) -> str:
    """Return a `data:` URI that embeds `data` in the page."""
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def serialize_episode(episode: EpisodeView) -> dict[str, object]:
    """Return `episode` as JSON values. Each distinct frame is stored once."""
    trace = episode.trace
    _, first_steps, frame_indices = np.unique(trace.poses, return_index=True, return_inverse=True)
    steps = range(len(trace.actions))
    attention = [_serialize_attention(trace, step) for step in steps] if trace.attention else None
    high_res_frames = None
    if frames := episode.high_res_frames:
        high_res_frames = [_encode_webp(Image.fromarray(frames[step])) for step in first_steps]
    return {
        "outcome": trace.outcome,
        "frames": [_encode_webp(Image.fromarray(frame)) for frame in episode.frames[first_steps]],
        "highResFrames": high_res_frames,
        "frameIndices": frame_indices.tolist(),
        "indicatorSteps": np.flatnonzero(episode.shows_indicator).tolist(),
        "topDown": {"image": _encode_webp(episode.top_down), "size": episode.top_down.size},
        "points": episode.points.tolist(),
        "headings": episode.headings.tolist(),
        "junctionSteps": list(episode.junction_steps),
        "actions": trace.actions.tolist(),
        "returns": _serialize_floats(np.append(0, trace.rewards.cumsum())),
        "qValues": _serialize_floats(trace.q_values),
        "attention": attention,
    }


def _serialize_attention(trace: EpisodeTrace, step: int) -> dict[str, object]:
    oldest, weights = trace.get_attention(step)
    slots = np.flatnonzero(weights >= _MIN_WEIGHT)
    steps = (oldest + slots).tolist()
    return {"oldest": oldest, "steps": steps, "weights": _serialize_floats(weights[slots])}


def _serialize_floats(values: np.ndarray) -> list[object]:
    """Round `values`. A diverged network gives NaN or infinity, which become null in JSON."""
    rounded = values.astype(np.float64).round(3)
    return np.where(np.isfinite(values), rounded, np.array(None)).tolist()


def _encode_webp(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "WEBP", lossless=True, method=1)
    return encode_data_uri("image/webp", buffer.getvalue())
