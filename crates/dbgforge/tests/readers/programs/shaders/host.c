/* Runs a shader that is compiled for the host, with a thread for each of a group's 4 x 2 invocations. */
#include <pthread.h>

#include "buffers.h"

struct slot { char image_and_sampler[48]; void *buffer; uint32_t size, unused; };
void shader_main(struct slot *descriptors, float *push, uint32_t *ids);

static pthread_barrier_t barrier;
static struct slot slots[BINDINGS];
static float buffers[BINDINGS][WORDS], pushed[PUSHED];

void workgroup_barrier(void) { pthread_barrier_wait(&barrier); }

static void *invoke(void *ids)
{
    shader_main(slots, pushed, ids);
    return 0;
}

int main(void)
{
    for (int binding = 0; binding < BINDINGS; binding++) {
        fill(buffers[binding], WORDS, binding);
        slots[binding] = (struct slot){.buffer = buffers[binding], .size = sizeof buffers[0]};
    }
    fill(pushed, PUSHED, BINDINGS);
    pthread_barrier_init(&barrier, 0, 8);
    for (uint32_t group = 0; group < GROUPS; group++) {
        pthread_t threads[8];
        struct { uint32_t groups[3], group[3], local[3]; } ids[8];
        for (uint32_t local = 0; local < 8; local++) {
            ids[local] = (typeof(ids[0])){{GROUPS, 1, 1}, {group}, {local % 4, local / 4}};
            pthread_create(&threads[local], 0, invoke, &ids[local]);
        }
        for (int local = 0; local < 8; local++)
            pthread_join(threads[local], 0);
    }
    print(buffers[2], (uint32_t *)buffers[3]);
}
