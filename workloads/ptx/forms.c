// Expands recipes into forms.
#include "forms.h"
#include <stdlib.h>
#include <string.h>

static Form *forms;
static int form_count;

bool has(const Form *f, const char *word) {
  for (int i = 0; i < f->word_count; i++)
    if (f->words[i][0] == word[0] && !strcmp(f->words[i], word)) return true;
  return false;
}

Rounding rounding_of(const Form *f) {
  if (has(f, "rz") || has(f, "rzi")) return TO_ZERO;
  if (has(f, "rm") || has(f, "rmi")) return DOWN;
  if (has(f, "rp") || has(f, "rpi")) return UP;
  return has(f, "rna") ? NEAREST_AWAY : NEAREST;
}

static void read_words(Form *f) {
  const char *note = strstr(f->name, "//");
  char *words = text("%.*s %s", (int)strcspn(f->name, " "), f->name, note ? note + 2 : "");
  for (char *word = strtok(words, ". "); word; word = strtok(NULL, ". ")) {
    if (f->word_count == LENGTH(f->words)) die("too many words in `%s`", f->name);
    f->words[f->word_count++] = word;
    if (f->type_count < LENGTH(f->types) && parse_type(word, &f->types[f->type_count])) f->type_count++;
  }
}

static Type operand_type(const Form *f, const char *word) {
  Type type;
  if (word[0] != '$') {
    if (!parse_type(word, &type)) die("unknown type %s for `%s`", word, f->name);
  } else if (word[1] == 'W') {
    type = f->types[0];
    type.register_bits = type.bits *= 2;
  } else {
    type = f->types[word[1] - '1'];
    if (word[2] == ':') type.register_bits = atoi(word + 3);
  }
  return type;
}

static void read_signature(Form *f) {
  char *words = text("%s", f->recipe.signature);
  bool is_input = false;
  for (char *word = strtok(words, " "); word; word = strtok(NULL, " ")) {
    if (*word == '=') is_input = true;
    else if (is_input) f->in[f->inputs++] = operand_type(f, word);
    else f->out[f->outputs++] = operand_type(f, word);
  }
  free(words);
}

static u64 literal(Type type, const char *digits) {
  if (digits[0] == '0' && (digits[1] == 'f' || digits[1] == 'd')) {
    Type written;
    parse_type(digits[1] == 'f' ? "f32" : "f64", &written);
    u64 bits = strtoull(digits + 2, NULL, 16);
    return written.bits == type.bits ? bits : encode(type, decode(written, bits), NEAREST);
  }
  if (type.class == FLOAT) return encode(type, strtod(digits, NULL), NEAREST);
  return strtoull(digits, NULL, 0) & ones(type.bits * type.count);
}

// Takes each "b=" out of the instruction, and notes the value that follows it.
static void read_immediates(Form *f) {
  for (char *equals; (equals = strchr(f->instruction, '='));) {
    int input = equals[-1] - 'a';
    f->is_immediate[input] = true;
    f->immediate[input] = literal(f->in[input], equals + 1);
    memmove(equals - 1, equals + 1, strlen(equals));
  }
}

static int default_lanes(const Form *f) {
  int varying = 0;
  for (int i = 0; i < f->inputs; i++) varying += !f->is_immediate[i] && f->in[i].class != PREDICATE;
  return (varying == 0 ? 1 : varying == 1 ? 2 : varying == 2 ? 6 : 8) * TEAM;
}

static void add_form(const Recipe *recipe, const char *name) {
  const char *note = strstr(name, " //");
  Form f = {.recipe = *recipe, .name = text("%s", name), .globals = text("%s", "")};
  f.instruction = text("%.*s;", (int)(note ? (size_t)(note - name) : strlen(name)), name);
  f.before = text("%s", recipe->before ? recipe->before : "");
  f.after = text("%s", recipe->after ? recipe->after : "");
  read_words(&f);
  read_signature(&f);
  if (recipe->exists && !recipe->exists(&f)) return;
  read_immediates(&f);
  f.lanes = recipe->three_dimensions ? MAX_LANES : recipe->lanes ? recipe->lanes : default_lanes(&f);
  if (recipe->build) recipe->build(&f);
  if (form_count % 1024 == 0) forms = resize(forms, (form_count + 1024) * sizeof *forms);
  forms[form_count++] = f;
}

static void expand(const Recipe *recipe, const char *pattern) {
  const char *open = strchr(pattern, '<');
  if (!open) {
    add_form(recipe, pattern);
    return;
  }
  const char *close = strchr(open, '>');
  for (const char *choice = open + 1; choice <= close;) {
    int length = strcspn(choice, "|>");
    char *chosen = text("%.*s%.*s%s", (int)(open - pattern), pattern, length, choice, close + 1);
    expand(recipe, chosen);
    free(chosen);
    choice += length + 1;
  }
}

void add_forms(Recipe recipe) { expand(&recipe, recipe.pattern); }

Form *all_forms(int *count) {
  static void (*const FAMILIES[])(void) = {
      integer_forms, carry_forms, bit_forms,   logic_forms,  float_forms,  approximate_forms, compare_forms,
      convert_forms, move_forms,  video_forms, memory_forms, atomic_forms, warp_forms,        team_forms,
  };
  if (!forms)
    for (int i = 0; i < LENGTH(FAMILIES); i++) FAMILIES[i]();
  *count = form_count;
  return forms;
}
