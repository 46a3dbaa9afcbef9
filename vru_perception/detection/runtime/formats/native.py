"""Models in our own contract, which model_info describes."""

from pydantic import ValidationError

from vru_perception.detection.runtime.formats.model_format import ModelFormat, refusal
from vru_perception.detection.runtime.model_info import (
    BOXES_NAME,
    INPUT_NAME,
    METADATA_KEY,
    SCORES_NAME,
    FixedSize,
    ModelInfo,
)
from vru_perception.detection.runtime.session import Session


def native_format(session: Session) -> ModelFormat:
    try:
        info = ModelInfo.model_validate_json(session.metadata[METADATA_KEY])
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, (METADATA_KEY, *fault["loc"])))
        raise refusal(session, f"its metadata {key} is wrong ({fault['msg']})") from error

    size = info.size
    size_px = (size.height_px, size.width_px) if isinstance(size, FixedSize) else (None, None)
    image = session.inputs.get(INPUT_NAME)
    if (
        not image
        or image.element != "uint8"
        or image.shape[1:] not in ((*size_px, 3), (*size_px, 4))
    ):
        wanted = f"[N, {size_px[0] or 'H'}, {size_px[1] or 'W'}, 3 or 4]"
        raise refusal(session, f"it needs an input `{INPUT_NAME}` of uint8 {wanted}")
    if not {BOXES_NAME, SCORES_NAME} <= session.outputs.keys():
        raise refusal(session, f"it needs the outputs `{BOXES_NAME}` and `{SCORES_NAME}`")
    return ModelFormat(
        "vru_perception",
        info,
        feed=lambda images: {INPUT_NAME: images},
        decode=lambda outputs, _: (outputs[BOXES_NAME], outputs[SCORES_NAME]),
        batch_size=image.shape[0],
        channels=4 if image.shape[3] == 4 else 3,
    )
