#include <stdlib.h>
#include <string.h>

/* Each output is the mean of an input and the next. The last has no next, and stays as it is. */
void blur(const float *input, float *output, int count) {
    float *tile = malloc(count * sizeof *tile);
    memcpy(tile, input, count * sizeof *tile);
    for (int i = 0; i < count; i++)
        output[i] = (tile[i] + tile[i + 1]) / 2;
    output[count - 1] = tile[count - 1];
    free(tile);
}
