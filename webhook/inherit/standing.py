from webhook.inherit.comparison import compare as standings

__all__ = ["standings"]
