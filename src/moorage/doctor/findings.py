"""What the doctor has to say beside the values."""

import dataclasses


@dataclasses.dataclass
class Findings:
    problems: list[str] = dataclasses.field(default_factory=list)
    """With the values as printed, Moorage would not start, or could decide otherwise than Karmada's scheduler."""
    warnings: list[str] = dataclasses.field(default_factory=list)
