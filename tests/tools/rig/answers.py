"""What fieldguard said to a write, as the person who sent it sees it."""

from webhook.sandbox.binaries import SandboxError


def answer_to(reply):
    """One of denied, warned and silent; and the words."""
    if reply.code == 403 and "fieldguard.io" in reply.message:
        return "denied", reply.message
    if reply.code != 200:
        raise SandboxError(f"the API server answered {reply.code}: {reply.message}")
    warnings = [warning for warning in reply.warnings if warning.startswith("fieldguard")]
    return ("warned" if warnings else "silent"), "\n".join(warnings)
