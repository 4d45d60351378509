/* An item is a frame. A record is a column or, if REVISED, a window of that many columns. */
#include "front_frontend.h"
#include "replay.h"

int replay_start(void)
{
    front_frontend_reset();
    return 0;
}

int replay_step(void)
{
    float frame[WIDTH];
    replay_read(frame, sizeof frame);
    const float *column = front_frontend_push(frame);
    if (!column) {
        return 0;
    }
#if REVISED
    static int columns;
    if (++columns >= REVISED) {
        replay_begin_record();
        for (int i = 0; i < REVISED; i++) {
            replay_write(front_frontend_revised(i), FEATURES * sizeof(float));
        }
    }
#else
    replay_begin_record();
    replay_write(column, FEATURES * sizeof(float));
#endif
    return 0;
}
