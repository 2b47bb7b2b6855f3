#include "sources/input.h"

#include "datasets/name.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE_BYTES (64 * FY_KIB)

static fydb_status fail(const char *doing)
{
    int cause = errno;
    fy_error_set_errno(cause, "cannot %s", doing);
    return fy_status_of_errno(cause);
}

static void set_bytes(fy_input *input, fydb_slice bytes)
{
    fydb_slice mark = fy_slice_of_string("\xef\xbb\xbf");
    input->whole = input->bytes = bytes.size > 0 ? bytes : fy_slice_of_string("");
    if (fy_slice_starts_with(bytes, mark))
        input->bytes = fy_slice_after(bytes, mark.size);
}

static fydb_status map_file(fy_input *input, int file, size_t size)
{
    void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (mapping == MAP_FAILED)
        return fail("map it");
    madvise(mapping, size, MADV_SEQUENTIAL);
    input->mapping = mapping;
    input->mapped_bytes = size;
    set_bytes(input, (fydb_slice){mapping, size});
    return FYDB_OK;
}

fydb_status fy_input_from_copy(fy_input *input)
{
    if (!input->copy.has_file) {
        set_bytes(input, fy_buffer_slice(&input->copy.pending));
        return FYDB_OK;
    }
    fydb_status status = fy_spill_flush(&input->copy);
    return status != FYDB_OK ? status : map_file(input, input->copy.file, input->copy.size);
}

static fydb_status copy_stream(fy_input *input, int file)
{
    uint8_t piece[PIECE_BYTES];
    for (ssize_t size; (size = read(file, piece, sizeof piece)) != 0;) {
        if (size < 0 && errno != EINTR)
            return fail("read it");
        fydb_status status =
            fy_spill_append(&input->copy, (fydb_slice){piece, (size_t)FY_MAX(size, 0)});
        if (status != FYDB_OK)
            return status;
    }
    return fy_input_from_copy(input);
}

static fydb_status open_bytes(fy_input *input, const char *path)
{
    if (strcmp(path, "-") == 0)
        return copy_stream(input, STDIN_FILENO);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail("open it");
    struct stat about;
    fydb_status status = fstat(file, &about) == 0 && S_ISREG(about.st_mode) && about.st_size > 0
                             ? map_file(input, file, (size_t)about.st_size)
                             : copy_stream(input, file);
    close(file);
    return status;
}

static fydb_status fail_decoding(uint64_t line, const char *encoding)
{
    return FY_FAIL(FYDB_INVALID,
                   "line %" PRIu64 ": these bytes are not %s; name the file's encoding with "
                   "--encoding, such as windows-1252 or utf-16",
                   line, encoding);
}

static fydb_status decode(fy_input *input, const fy_input *raw, iconv_t decoder,
                          const char *encoding)
{
    char *from = (char *)raw->whole.data;
    uint64_t line = 1;
    bool after_return = false;
    for (size_t left = raw->whole.size; left > 0;) {
        char piece[PIECE_BYTES];
        char *to = piece, *start = from;
        size_t room = sizeof piece;
        bool failed = iconv(decoder, &from, &left, &to, &room) == (size_t)-1 && errno != E2BIG;
        fydb_slice text = {piece, sizeof piece - room};
        line += fy_count_line_ends(text) - (after_return && text.size > 0 && piece[0] == '\n');
        after_return = text.size > 0 && to[-1] == '\r';
        fydb_status status =
            failed ? fail_decoding(line, encoding) : fy_spill_append(&input->copy, text);
        if (status != FYDB_OK)
            return status;
        fy_input_release(raw, (fydb_slice){start, (size_t)(from - start)});
    }
    return fy_input_from_copy(input);
}

fydb_status fy_input_open(fy_input *input, const char *path, const char *encoding)
{
    *input = (fy_input){0};
    if (encoding == NULL)
        return open_bytes(input, path);
    iconv_t decoder = iconv_open("UTF-8", encoding);
    if ((intptr_t)decoder == -1)
        return FY_FAIL(FYDB_INVALID, "--encoding %s is not one that iconv --list shows", encoding);
    fy_input raw = {0};
    fydb_status status = open_bytes(&raw, path);
    if (status == FYDB_OK)
        status = decode(input, &raw, decoder, encoding);
    fy_input_close(&raw);
    iconv_close(decoder);
    return status;
}

void fy_input_release(const fy_input *input, fydb_slice part)
{
    if (input->mapping == NULL)
        return;
    size_t start = (size_t)(fy_slice_bytes(part) - (uint8_t *)input->mapping);
    size_t aligned = start / PIECE_BYTES * PIECE_BYTES;
    madvise((uint8_t *)input->mapping + aligned, start - aligned + part.size, MADV_DONTNEED);
}

void fy_input_close(fy_input *input)
{
    if (input->mapping != NULL)
        munmap(input->mapping, input->mapped_bytes);
    fy_spill_close(&input->copy);
    *input = (fy_input){0};
}

uint64_t fy_count_line_ends(fydb_slice text)
{
    if (text.size == 0)
        return 0;
    const uint8_t *bytes = text.data;
    size_t last = text.size - 1;
    uint64_t count = bytes[last] == '\n' || bytes[last] == '\r';
    /* Byte-sized sums without branches, so that the compiler vectorises them. */
    for (size_t start = 0; start < last; start += 192) {
        uint8_t sum = 0;
        for (size_t i = start; i < FY_MIN(start + 192, last); i++)
            sum += (bytes[i] == '\n') | ((bytes[i] == '\r') & (bytes[i + 1] != '\n'));
        count += sum;
    }
    return count;
}

fydb_status fy_input_check_utf8(fydb_slice text, uint64_t line)
{
    size_t valid = fy_utf8_prefix(text);
    if (valid == text.size)
        return FYDB_OK;
    return fail_decoding(line + fy_count_line_ends((fydb_slice){text.data, valid}), "UTF-8");
}
