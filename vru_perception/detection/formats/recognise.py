"""Tells a model's layout from its metadata, inputs and outputs."""

from vru_perception.detection.formats.model_format import ModelFormat, refusal
from vru_perception.detection.formats.native import native_format
from vru_perception.detection.model_info import METADATA_KEY
from vru_perception.detection.session import Session


def recognise(session: Session) -> ModelFormat:
    if METADATA_KEY in session.metadata:
        return native_format(session)
    raise refusal(session, "it is not a detector in a known layout")
