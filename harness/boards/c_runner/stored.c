/* Reads a case's models and inputs, from their own files or from a pack, and checks them against the manifest. */

#include "runner.h"

const char *rn_case_path(const Case *which, const char *file) {
  return runner_text("%s/cases/%s/%s", rn_settings.export_dir, which->name, file);
}

static void stop_unreadable(const char *path) {
  rn_stop("the export is damaged: %s: %s; copy or export it again", path, strerror(errno));
}

/* Returns false if the pack is cut short or damaged. */
static bool read_packed(const char *path, const Stored *file, Bytes *content) {
  FILE *pack = fopen(path, "rb");
  if (!pack) stop_unreadable(path);
  char *packed = rn_allocate(NULL, file->length), *planes = rn_allocate(NULL, file->size);
  bool whole = !fseek(pack, (long)file->offset, SEEK_SET) && fread(packed, 1, file->length, pack) == file->length &&
               rn_inflate(packed, file->length, planes, file->size);
  fclose(pack);
  free(packed);
  if (whole) {
    rn_add(content, planes, file->size);
    size_t count = file->size / file->width;
    for (size_t plane = 0; plane < file->width; plane++)
      for (size_t i = 0; i < count; i++) content->data[i * file->width + plane] = planes[plane * count + i];
  }
  free(planes);
  return whole;
}

void rn_read_stored(const Case *which, const Stored *file, Bytes *content) {
  const char *path = file->width ? runner_text("%s/cases/%s", rn_settings.export_dir, file->name)
                                 : rn_case_path(which, file->name);
  bool whole = true;
  content->size = 0;
  if (file->width) whole = read_packed(path, file, content);
  else if (!rn_read_file(path, content)) stop_unreadable(path);
  if (!whole || content->size != file->size || rn_crc32(content->data, content->size) != file->crc)
    rn_stop("the export is damaged or was altered: %s is not the file that was exported", path);
}

void rn_check_files(const Case *which) {
  Bytes content = {0};
  for (size_t number = 0; number < which->session_count; number++) {
    const Session *session = &which->sessions[number];
    rn_read_stored(which, &session->model, &content);
    for (size_t run = 0; run < session->run_count; run++)
      for (size_t i = 0; i < session->runs[run].input_count; i++)
        rn_read_stored(which, &session->runs[run].inputs[i].file, &content);
  }
  rn_clear(&content);
}
