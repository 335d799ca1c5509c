"""Running an action in a usage example."""

from typing import Any

from qiime2.sdk.usage import Usage


def run_action(use: Usage, action: str, outputs: list[str], **inputs: Any) -> Any:
    names = use.UsageOutputNames(**{name: name for name in outputs})
    return use.action(use.UsageAction("dbotu", action), use.UsageInputs(**inputs), names)
