/* The program of the guides. It crashes in an inlined function, since its level has no tiles. */
#include <stdio.h>

struct level {
    const char *path;
    int width, height;
    const char *tiles;
};

static inline int count_walls(const char *tiles, int count) {
    int walls = 0;
    for (int index = 0; index < count; index++)
        walls += tiles[index] == '#';
    return walls;
}

__attribute__((noipa)) void load(struct level *level, int tries) {
    int walls = count_walls(level->tiles, level->width * level->height);
    printf("%s has %d walls, after %d tries\n", level->path, walls, tries);
}

int main(void) {
    struct level level = {"maps/e1m1.bin", 64, 48, NULL};
    load(&level, 3);
    return 0;
}
