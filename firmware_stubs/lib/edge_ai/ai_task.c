#include "ai_task.h"

#include "board.h"

enum { SET_ALL = 252, SET_INTRUDER, SET_ROOM, SET_MIC };
enum { FIRST_OLD_SET = 13, LAST_OLD_SET = 15, MAX_SET_MEMBERS = 8 };
enum { ROW_MOTION = 0, ROW_ALARM = 4, NEVER_CALLED = 0x7FFFFFFF };

typedef uint64_t rows_t; /* A bit for each row. */
#define ROW(index) ((rows_t)1 << (index))

static ai_status_t s_status = {.active = AI_IDLE, .last_init_rc = NEVER_CALLED};
static rows_t s_loaded, s_running, s_defined_sets[SET_MIC - SET_ALL + 1];
static uint32_t s_row;

const ai_status_t *ai_task_status(void)
{
    return &s_status;
}

uint32_t ai_task_row(void)
{
    return s_row;
}

/* Rows 13 to 15 cannot be selected: the kit reads those numbers as old names of the sets. */
static uint32_t without_old_names(uint32_t index)
{
    const bool old = index >= FIRST_OLD_SET && index <= LAST_OLD_SET;
    return old ? index - FIRST_OLD_SET + SET_INTRUDER : index;
}

static bool selects(uint32_t index, uint32_t row)
{
    if (index < SET_ALL) {
        return row == index;
    }
    if (s_defined_sets[index - SET_ALL]) {
        return s_defined_sets[index - SET_ALL] & ROW(row);
    }
    const ai_sensor_t sensor = ai_engine_model(row)->sensor;
    switch (index) {
    case SET_INTRUDER:
        return row == ROW_MOTION || row == ROW_ALARM || sensor == AI_SENSOR_RADAR;
    case SET_ROOM:
        return sensor != AI_SENSOR_IMU;
    case SET_MIC:
        return sensor == AI_SENSOR_MIC;
    default:
        return true;
    }
}

/* A model that is already loaded keeps its old window. */
static bool load(uint32_t row)
{
    if (!(s_loaded & ROW(row))) {
        s_row = row;
        s_status.last_init_rc = ai_engine_model(row)->init();
        if (s_status.last_init_rc) {
            return false;
        }
        s_loaded |= ROW(row);
    }
    return true;
}

bool ai_task_start(uint32_t index)
{
    index = without_old_names(index);
    if (index < SET_ALL && !ai_engine_model(index)) {
        return false;
    }
    ai_task_stop();
    for (uint32_t row = 0; row < ai_engine_model_count(); row++) {
        if (selects(index, row) && load(row)) {
            s_running |= ROW(row);
            s_status.active = (int32_t)index;
        }
    }
    return s_running != 0;
}

/* Stopping never finalizes. */
void ai_task_stop(void)
{
    s_running = 0;
    s_status.active = AI_IDLE;
}

void ai_task_unload(uint32_t row)
{
    if (s_running || !ai_engine_model(row)) {
        s_status.unload_refused++;
        return;
    }
    if (s_loaded & ROW(row)) {
        s_row = row;
        ai_engine_model(row)->finalize();
        s_loaded &= ~ROW(row);
    }
    s_status.unload_done++;
}

bool ai_task_define_set(uint32_t set, const uint8_t *members, uint32_t count)
{
    set = without_old_names(set);
    if (set < SET_INTRUDER || count < 1 || count > MAX_SET_MEMBERS) {
        return false;
    }
    rows_t rows = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!ai_engine_model(members[i])) {
            return false;
        }
        rows |= ROW(members[i]);
    }
    s_defined_sets[set - SET_ALL] = rows;
    return true;
}

void ai_task_pass(ai_sensor_t sensor, const float *frame, ai_publish_t *publish)
{
    s_status.loop_iters++;
    for (rows_t waiting = s_running; waiting; waiting &= waiting - 1) {
        s_row = (uint32_t)__builtin_ctzll(waiting);
        const ai_model_desc_t *model = ai_engine_model(s_row);
        if (frame && model->sensor == sensor) {
            (void)model->enqueue(frame); /* A frame that is refused is lost. */
        }
        float scores[AI_MAX_CLASSES];
        const uint32_t started = board_ticks();
        if (model->dequeue(scores) == 0) {
            publish(s_row, scores, board_microseconds_since(started));
        }
    }
}
