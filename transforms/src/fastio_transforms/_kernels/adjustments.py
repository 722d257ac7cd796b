"""The colour adjustments that the kernels know. The last two are only timm's."""

(
    NONE,
    BRIGHTNESS,
    CONTRAST,
    SATURATION,
    HUE,
    GREY,
    SOLARIZE,
    POSTERIZE,
    AUTOCONTRAST,
    EQUALIZE,
    SHARPNESS,
    LIFT_SHADOWS,
    BLUR,
) = range(13)
