"""TensorFlow's runtime messages, by their own names, without TensorFlow.

They are ordinary protobuf classes: `StepStats.FromString(data)`, `text_format` and `json_format`
all work on them.
"""

from stepscope.proto.messages import *  # noqa: F403
