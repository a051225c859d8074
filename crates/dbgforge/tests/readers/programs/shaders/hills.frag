// A picture of hills in Shadertoy's form, by marching along rays.
float bump(vec2 cell) {
    return fract(sin(cell.x * 12.3 + cell.y * 45.6) * 789.1);
}

float height(vec2 place) {
    float sum = 0.0;
    float weight = 0.5;
    for (int octave = 0; octave < 4; octave++) {
        vec2 cell = floor(place);
        float along = place.x - cell.x;
        sum += weight * mix(bump(cell), bump(cell + vec2(1, 0)), along);
        place = place.yx * 2.1;
        weight *= 0.45;
    }
    return sum;
}

void mainImage(out vec4 colour, in vec2 pixel) {
    vec3 ray = normalize(vec3(pixel / iResolution.y - 0.5, 1));
    vec3 eye = vec3(iMouse.x * 0.01, 2, iTime * 3.0);
    float travelled = 0.0;
    for (int step = 0; step < 80; step++) {
        vec3 point = eye + travelled * ray;
        float gap = point.y - height(point.xz);
        if (gap < 0.01) break;
        travelled += 0.5 * gap;
    }
    float fog = exp(-0.1 * travelled);
    colour = fog * texture(iChannel0, ray.xy);
}
