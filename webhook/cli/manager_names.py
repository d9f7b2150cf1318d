"""What the commands use of `admission/manager_names.py`."""

from webhook.admission.manager_names import CONTROL_PLANE, account_name, is_named_after

__all__ = ["CONTROL_PLANE", "account_name", "is_named_after"]
