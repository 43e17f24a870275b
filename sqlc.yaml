version: "2"
sql:
  - engine: postgresql
    schema: migrations
    queries: ["server/*/*.sql", "server/*/*/*.sql"]
    gen:
      go:
        package: db
        out: gen/db
        sql_package: pgx/v5
        emit_pointers_for_null_types: true
        query_parameter_limit: 3
        initialisms: [id, url, md, totp, hmac]
        overrides:
          # The zero ID is NULL, so one type serves both.
          - {db_type: uuid, go_type: example.com/bothy/server/base/ids.ID}
          - {db_type: uuid, nullable: true, go_type: example.com/bothy/server/base/ids.ID}
          - {db_type: timestamptz, go_type: time.Time}
          - {db_type: pg_catalog.timestamptz, go_type: time.Time}
          - {db_type: timestamptz, nullable: true, go_type: {import: time, type: Time, pointer: true}}
          - {db_type: pg_catalog.timestamptz, nullable: true, go_type: {import: time, type: Time, pointer: true}}
          - {db_type: interval, go_type: time.Duration}
          - {db_type: pg_catalog.interval, go_type: time.Duration}
