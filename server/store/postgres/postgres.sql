-- name: ShrinkWorkMem :exec
SELECT set_config('work_mem', '64kB', true);

-- name: SpillToDisk :exec
-- Overflows work_mem into a temporary file. Changing a row would not notice a full disk, since a table has free
-- space of its own, and a file leaves nothing behind.
SELECT count(*) FROM generate_series(1, 5000);
