from webhook.inherit.followed_types import FollowedTypes as Reach

__all__ = ["Reach"]
