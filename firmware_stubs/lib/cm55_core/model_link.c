/* The link to the other core, whose end is packager/boards/virtual/cm55.py.
 *
 * A message is one line of little-endian bytes in hexadecimal. Ours begin with a mark:
 *   =  the answer to a request
 *   !  a verdict
 *   ?  a call to a staged model, which the other end runs and answers
 *   &  likewise, a call to the ML middleware
 */
#include "model_link.h"

#include "ai_task.h"
#include "board.h"
#include "platform.h"

enum { OP_STATUS, OP_ROW, OP_START, OP_STOP, OP_UNLOAD, OP_DEFINE_SET, OP_FEED, OP_ADD_STAGED };
enum { STAGED_INIT, STAGED_ENQUEUE, STAGED_DEQUEUE, STAGED_FINALIZE };
enum { TEXT_BYTES = 48, IMU_FLOATS = 6, MAX_FLOATS = 1024 };

typedef struct {
    uint8_t sensor, class_count;
    char name[TEXT_BYTES], labels[AI_MAX_CLASSES][TEXT_BYTES];
} row_t;

typedef struct {
    uint32_t operation, argument, count;
    union {
        float floats[MAX_FLOATS];
        uint8_t members[MAX_FLOATS];
        row_t row;
    };
} request_t;

static uint32_t s_frames_fed;

static void send_digits(const uint8_t *bytes, size_t size)
{
    static char digits[1024];
    while (size) {
        char *end = digits;
        for (; size && end < digits + sizeof digits; size--, bytes++) {
            *end++ = "0123456789abcdef"[*bytes >> 4];
            *end++ = "0123456789abcdef"[*bytes & 15];
        }
        platform_write(digits, (size_t)(end - digits));
    }
}

static void send_parts(char mark, const void *head, size_t head_size, const void *body, size_t size)
{
    platform_write(&mark, 1);
    send_digits(head, head_size);
    send_digits(body, size);
    platform_write("\n", 1);
}

static void send(char mark, const void *data, size_t size)
{
    send_parts(mark, data, size, NULL, 0);
}

static void answer(int32_t value)
{
    send('=', &value, sizeof value);
}

/* False when the other end has gone. */
static bool receive(void *data, size_t capacity)
{
    static char line[2 * sizeof(request_t) + 3];
    size_t length = 0;
    do {
        const size_t more = platform_read(line + length, sizeof line - length);
        if (!more) {
            return false;
        }
        length += more;
    } while (line[length - 1] != '\n');

    uint8_t *bytes = data;
    for (size_t i = 0; i + 1 < length && i / 2 < capacity; i++) {
        const int digit = line[i] <= '9' ? line[i] - '0' : line[i] - 'a' + 10;
        bytes[i / 2] = (uint8_t)(bytes[i / 2] << 4 | digit);
    }
    return true;
}

void model_link_ask(char mark, const void *head, size_t head_size, const void *body,
                    size_t body_size, void *reply, size_t capacity)
{
    send_parts(mark, head, head_size, body, body_size);
    receive(reply, capacity);
}

/* Scores cross as whole percents. NaN becomes 0. */
static uint8_t percent(float score)
{
    return score >= 1.0f ? 100 : score > 0.0f ? (uint8_t)(score * 100.0f + 0.5f) : 0;
}

static void publish(uint32_t row, const float *scores, uint32_t microseconds)
{
    struct {
        uint32_t frames_fed, microseconds;
        uint8_t row, class_count, top, unused, percents[AI_MAX_CLASSES];
    } verdict = {s_frames_fed, microseconds, (uint8_t)row, ai_engine_model(row)->class_count};
    for (uint8_t i = 0; i < verdict.class_count; i++) {
        verdict.percents[i] = percent(scores[i]);
        verdict.top = scores[i] > scores[verdict.top] ? i : verdict.top;
    }
    send('!', &verdict, sizeof verdict);
}

static void feed(ai_sensor_t sensor, const float *floats, uint32_t frame_count)
{
    static const uint8_t widths[] = {
        [AI_SENSOR_IMU] = IMU_FLOATS, [AI_SENSOR_RADAR] = 128, [AI_SENSOR_MIC] = 1};
    for (s_frames_fed = 0; s_frames_fed < frame_count; floats += widths[sensor]) {
        s_frames_fed++;
        ai_task_pass(sensor, floats, publish);
    }
    ai_task_pass(sensor, NULL, publish); /* The kit polls between frames too. */
}

static void copy_text(char *field, const char *text)
{
    for (size_t i = 0; text && text[i] && i < TEXT_BYTES - 1; i++) {
        field[i] = text[i];
    }
}

static void send_row(const ai_model_desc_t *model)
{
    row_t row = {(uint8_t)model->sensor, model->class_count};
    copy_text(row.name, model->name);
    for (size_t i = 0; i < model->class_count; i++) {
        copy_text(row.labels[i], model->class_labels[i]);
    }
    send('=', &row, sizeof row);
}

static void send_status(void)
{
    const struct {
        uint32_t count, heap_free;
        ai_status_t task;
    } status = {ai_engine_model_count(), board_heap_free(), *ai_task_status()};
    send('=', &status, sizeof status);
}

static int call_staged(uint32_t function, const float *in, float *out)
{
    struct {
        uint32_t function, row;
        float frame[IMU_FLOATS];
    } call = {function, ai_task_row()};
    struct {
        int32_t code;
        float scores[AI_MAX_CLASSES];
    } reply = {-2};
    for (size_t i = 0; in && i < IMU_FLOATS; i++) {
        call.frame[i] = in[i];
    }
    model_link_ask('?', &call, sizeof call, NULL, 0, &reply, sizeof reply);
    for (size_t i = 0; out && i < ai_engine_model(call.row)->class_count; i++) {
        out[i] = reply.scores[i];
    }
    return reply.code;
}

static int staged_init(void) { return call_staged(STAGED_INIT, NULL, NULL); }
static int staged_enqueue(const float *in) { return call_staged(STAGED_ENQUEUE, in, NULL); }
static int staged_dequeue(float *out) { return call_staged(STAGED_DEQUEUE, NULL, out); }
static void staged_finalize(void) { call_staged(STAGED_FINALIZE, NULL, NULL); }

static int add_staged(const row_t *row)
{
    static row_t kept[AI_MAX_ADDED + 1]; /* The registry keeps pointers to the text. */
    static row_t *next = kept;
    *next = *row;
    ai_model_desc_t model = {
        .name = next->name,
        .description = "Staged",
        .sensor = (ai_sensor_t)next->sensor,
        .class_count = next->class_count,
        .init = staged_init,
        .enqueue = staged_enqueue,
        .dequeue = staged_dequeue,
        .finalize = staged_finalize,
    };
    for (size_t i = 0; i < AI_MAX_CLASSES; i++) {
        model.class_labels[i] = next->labels[i];
    }
    const int index = ai_engine_register(&model);
    next += index >= 0;
    return index;
}

void model_link_serve(void)
{
    static request_t request;
    while (receive(&request, sizeof request)) {
        switch (request.operation) {
        case OP_ROW:
            send_row(ai_engine_model(request.argument));
            continue;
        case OP_START:
            answer(ai_task_start(request.argument));
            continue;
        case OP_DEFINE_SET:
            answer(ai_task_define_set(request.argument, request.members, request.count));
            continue;
        case OP_ADD_STAGED:
            answer(add_staged(&request.row));
            continue;
        case OP_STOP:
            ai_task_stop();
            break;
        case OP_UNLOAD:
            ai_task_unload(request.argument);
            break;
        case OP_FEED:
            feed((ai_sensor_t)request.argument, request.floats, request.count);
            break;
        }
        send_status();
    }
}
