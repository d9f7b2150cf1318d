"""The findings of writes that passed by a way out."""

from webhook.sandbox.processes import wait_for


def waived_fields(lab, count):
    """The API server may first call with a stale object, which leaves another finding for the same write."""

    def logged():
        fields = {field for each in lab.findings() if each["outcome"] == "waived" for field in each["fields"]}
        return fields if len(fields) >= count else None

    return wait_for(f"{count} waived fields", logged, 10)
