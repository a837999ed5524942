-- The views of result.db, which are for its users. afterprof itself reads only the tables of result.sql.

-- These two views give the rows of the blocks. SQLite cannot index what they compute, and might unpack all blocks anew
-- for each row of another table. So a location is looked up by its block and slot after a CROSS JOIN, which fixes the
-- order, and the OFFSET makes SQLite unpack the totals once.
CREATE TABLE slot (id INTEGER PRIMARY KEY);
WITH RECURSIVE next(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM next WHERE id < 63)
INSERT INTO slot SELECT id FROM next;

CREATE VIEW location AS
SELECT b.id * 64 + s.id AS id, b.id AS block, s.id AS slot,
    CAST(substr(module, s.id * length(module) / size + 1, length(module) / size) AS INTEGER) AS module,
    CAST(substr(offset, s.id * length(offset) / size + 1, length(offset) / size) AS INTEGER) AS offset,
    CAST(substr(is_return, s.id * length(is_return) / size + 1, length(is_return) / size) AS INTEGER) AS is_return,
    CAST(substr(address, s.id * length(address) / size + 1, length(address) / size) AS INTEGER) AS address,
    nullif(CAST(substr(frame, s.id * length(frame) / size + 1, length(frame) / size) AS INTEGER), -1) AS frame,
    CAST(substr(level, s.id * length(level) / size + 1, length(level) / size) AS INTEGER) AS level,
    CAST(substr(is_data, s.id * length(is_data) / size + 1, length(is_data) / size) AS INTEGER) AS is_data,
    nullif(CAST(substr(loop_frame, s.id * length(loop_frame) / size + 1, length(loop_frame) / size) AS INTEGER), -1)
        AS loop_frame
FROM location_block b CROSS JOIN slot s ON s.id < size;

CREATE VIEW total AS
SELECT b.id * 64 + s.id AS id,
    CAST(substr(context, s.id * length(context) / size + 1, length(context) / size) AS INTEGER) AS context,
    CAST(substr(stack, s.id * length(stack) / size + 1, length(stack) / size) AS INTEGER) AS stack,
    CAST(substr(uncharged_frames, s.id * length(uncharged_frames) / size + 1, length(uncharged_frames) / size) AS INTEGER)
        AS uncharged_frames,
    CAST(substr(samples, s.id * length(samples) / size + 1, length(samples) / size) AS INTEGER) AS samples,
    CAST(substr(count, s.id * length(count) / size + 1, length(count) / size) AS INTEGER) AS count
FROM total_block b CROSS JOIN slot s ON s.id < size LIMIT -1 OFFSET 0;

CREATE VIEW sample_totals AS
SELECT t.stack, i.path AS input, i.host, e.name AS event, p.pid, p.name AS process, h.tid, h.name AS thread,
       c.command, c.cpu, m.name AS module, m.path AS module_path, l.address, f.function AS function_id,
       coalesce(n.name, CASE WHEN m.kind = 0 THEN '[Outside any known module]' WHEN m.name LIKE '[%' THEN m.name
                             ELSE '[' || m.name || ']' END) AS function,
       n.full_name, s.path AS source_file, nullif(f.line, 0) AS source_line,
       t.samples, t.count, t.count * nullif(e.ns_per_count, 0) / 1e9 AS cpu_seconds, c.labels
FROM total t
JOIN context c ON c.id = t.context JOIN event e ON e.id = c.event JOIN input i ON i.id = e.input
JOIN thread h ON h.id = c.thread JOIN process p ON p.id = h.process
CROSS JOIN stack k ON k.id = t.stack CROSS JOIN location l ON l.block = k.location / 64 AND l.slot = k.location % 64
CROSS JOIN module m ON m.id = l.module
LEFT JOIN frame f ON f.id = l.frame LEFT JOIN function n ON n.id = f.function LEFT JOIN file s ON s.id = f.file
WHERE e.role < 5;

CREATE VIEW function_totals AS
SELECT event, function, full_name, module, sum(samples) AS samples, sum(count) AS count,
       sum(cpu_seconds) AS cpu_seconds
FROM sample_totals GROUP BY event, module_path, function_id, function;

CREATE VIEW line_totals AS
SELECT event, source_file, source_line, sum(samples) AS samples, sum(count) AS count, sum(cpu_seconds) AS cpu_seconds
FROM sample_totals GROUP BY event, source_file, source_line;

CREATE VIEW module_totals AS
SELECT event, module, module_path, sum(samples) AS samples, sum(count) AS count, sum(cpu_seconds) AS cpu_seconds
FROM sample_totals GROUP BY event, module, module_path;

CREATE VIEW state_totals AS
SELECT t.stack, i.path AS input, p.pid, p.name AS process, h.tid, h.name AS thread,
       CASE e.role WHEN 5 THEN 'running' WHEN 6 THEN 'ready' WHEN 7 THEN 'blocked' ELSE 'unknown' END AS state,
       t.samples AS count, t.count / 1e9 AS seconds, c.labels
FROM total t
JOIN context c ON c.id = t.context JOIN event e ON e.id = c.event JOIN input i ON i.id = e.input
JOIN thread h ON h.id = c.thread JOIN process p ON p.id = h.process
WHERE e.role BETWEEN 5 AND 8;

CREATE VIEW stack_frames AS
SELECT k.id AS stack, k.caller, m.name AS module, l.address, n.name AS function, s.path AS source_file,
       nullif(f.line, 0) AS source_line
FROM stack k CROSS JOIN location l ON l.block = k.location / 64 AND l.slot = k.location % 64
CROSS JOIN module m ON m.id = l.module
LEFT JOIN frame f ON f.id = l.frame LEFT JOIN function n ON n.id = f.function LEFT JOIN file s ON s.id = f.file;

CREATE VIEW label_values AS
WITH RECURSIVE member(labels, id) AS (
    SELECT id, id FROM label
    UNION ALL SELECT labels, previous FROM member JOIN label USING (id) WHERE previous IS NOT NULL)
SELECT m.labels, a.name AS attribute, CASE WHEN l.text != '' THEN l.text ELSE l.number END AS value
FROM member m JOIN label l ON l.id = m.id JOIN attribute a ON a.id = l.attribute;
