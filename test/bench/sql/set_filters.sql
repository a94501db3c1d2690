-- Sets the filter expression of each of the endpoints $1 to the corresponding element of $2.
UPDATE hookwharf.revisions r SET filters = jsonb_build_object('expression', f.expression)
FROM unnest($1::text[], $2::text[]) f (public_id, expression) JOIN hookwharf.endpoints e USING (public_id)
WHERE r.endpoint_id = e.id
