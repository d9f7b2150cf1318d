from webhook.inherit.plan import SyncMode as Wish
from webhook.inherit.plan import SyncPlan as Plan
from webhook.inherit.plan import plan_for

__all__ = ["Plan", "Wish", "plan_for"]
