-- name: TypeObject
SELECT jsonb_build_object('name', name, 'description', description, 'archived', archived,
                          'example', replace(encode(example, 'base64'), E'\n', ''),
                          'created_at', created_at, 'updated_at', updated_at)

-- name: OneType
FROM hookwharf.event_types it WHERE name = $1;

-- name: PageOfTypes
-- $3: archived ones too.
FROM hookwharf.event_types
WHERE name > coalesce($1::text, '') AND ($3 OR NOT archived) /* keyset */
ORDER BY name ASC LIMIT $2 /* keyset */;

-- name: PageOfFixedTypes
FROM (
    SELECT name, coalesce(t.description, '') AS description, false AS archived,
           coalesce(t.example, fixed.example) AS example, t.created_at, t.updated_at
    FROM unnest($3::text[], $4::bytea[]) AS fixed (name, example)
    LEFT JOIN hookwharf.event_types t USING (name)
) offered
WHERE name > coalesce($1::text, '') /* keyset */
ORDER BY name ASC LIMIT $2 /* keyset */;

-- name: MakeTypeIfAbsent
INSERT INTO hookwharf.event_types (name) VALUES ($1) ON CONFLICT DO NOTHING;

-- name: UpdateType
UPDATE hookwharf.event_types
SET description = $2, example = nullif($3::bytea, ''), archived = $4, updated_at = hookwharf.now()
WHERE name = $1;

-- name: DeleteType
DELETE FROM hookwharf.event_types WHERE name = $1;
