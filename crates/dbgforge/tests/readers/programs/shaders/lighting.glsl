float attenuate(float distance, float range)
{
    float share = clamp(1.0 - distance / range, 0.0, 1.0);
    return share * share;
}
