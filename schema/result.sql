-- The tables of result.db, version 3. README.md beside this file explains it.

CREATE TABLE input (
    id INTEGER PRIMARY KEY,
    path TEXT, fingerprint TEXT, format TEXT, collector TEXT, host TEXT, os TEXT, architecture TEXT,
    command_line TEXT, cpu_name TEXT, cpu_frequency_hz INTEGER, cpu_count INTEGER, core_count INTEGER, size INTEGER,
    clock_origin_ns INTEGER, elapsed_ns INTEGER, start_unix_ns INTEGER, start_is_estimated INTEGER,
    charges_callers INTEGER, pending_stacks INTEGER, stamp TEXT, format_version INTEGER, cpu_id TEXT,
    has_loops INTEGER
);
CREATE TABLE event (
    id INTEGER PRIMARY KEY,
    input INTEGER REFERENCES input, name TEXT, family TEXT, role INTEGER, ns_per_count REAL
);
CREATE TABLE process (id INTEGER PRIMARY KEY, input INTEGER REFERENCES input, pid INTEGER, name TEXT);
CREATE TABLE thread (id INTEGER PRIMARY KEY, process INTEGER REFERENCES process, tid INTEGER, name TEXT);
CREATE TABLE attribute (id INTEGER PRIMARY KEY, name TEXT, title TEXT, kind INTEGER, is_per_sample INTEGER);
CREATE TABLE label (
    id INTEGER PRIMARY KEY,
    previous INTEGER REFERENCES label, attribute INTEGER REFERENCES attribute, number INTEGER, text TEXT
);
CREATE TABLE context (
    id INTEGER PRIMARY KEY,
    event INTEGER REFERENCES event, thread INTEGER REFERENCES thread, cpu INTEGER, package INTEGER, command TEXT,
    labels INTEGER REFERENCES label
);
CREATE TABLE module (
    id INTEGER PRIMARY KEY,
    identity TEXT, kind INTEGER, name TEXT, path TEXT, build_id TEXT, host TEXT, kernel_release TEXT, pid INTEGER,
    device INTEGER, inode INTEGER, generation INTEGER, load_address INTEGER, text_start INTEGER, text_end INTEGER,
    recorded_from_ns INTEGER, recorded_until_ns INTEGER,
    verification INTEGER, binary_file TEXT, debug_file TEXT, file_build_id TEXT, tried TEXT,
    problem_kind TEXT, problem TEXT, is_superseded INTEGER, ancestor_pid INTEGER, image_size INTEGER, checksum TEXT,
    code_hash INTEGER
);
CREATE TABLE file (id INTEGER PRIMARY KEY, path TEXT, md5 TEXT);
CREATE TABLE function (
    id INTEGER PRIMARY KEY,
    module INTEGER REFERENCES module, name TEXT, full_name TEXT, file INTEGER REFERENCES file,
    discriminator INTEGER, start_address INTEGER, lambda_order INTEGER, aliases TEXT,
    loop_depth INTEGER, loop_line INTEGER, loop_header INTEGER, loop_vector_sets TEXT, loop_packed_bits INTEGER,
    outlined_from TEXT, start_line INTEGER, folded_names TEXT
);
CREATE TABLE frame (
    id INTEGER PRIMARY KEY,
    inlined_into INTEGER REFERENCES frame, function INTEGER REFERENCES function, file INTEGER REFERENCES file,
    line INTEGER
);
CREATE TABLE location_block (
    id INTEGER PRIMARY KEY, size INTEGER,
    module BLOB, offset BLOB, is_return BLOB, address BLOB, frame BLOB, level BLOB, is_data BLOB, loop_frame BLOB
);
CREATE TABLE stack (id INTEGER PRIMARY KEY, caller INTEGER REFERENCES stack, location INTEGER);
CREATE TABLE total_block (
    id INTEGER PRIMARY KEY, size INTEGER,
    context BLOB, stack BLOB, uncharged_frames BLOB, samples BLOB, count BLOB
);
CREATE TABLE diagnostic (
    id INTEGER PRIMARY KEY,
    input INTEGER REFERENCES input, severity INTEGER, kind TEXT, subject TEXT, count INTEGER, detail TEXT
);
CREATE TABLE dictionary (id INTEGER PRIMARY KEY, input INTEGER REFERENCES input, totals BLOB);
CREATE TABLE chunk (
    id INTEGER PRIMARY KEY,
    dictionary INTEGER REFERENCES dictionary, first_time INTEGER, last_time INTEGER, encoding INTEGER, samples BLOB
);
