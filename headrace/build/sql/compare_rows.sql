-- A few rows of each kind of change, each with the counts over all rows. Both inputs have a
-- key_digest, a row_digest and the compared columns, and on DuckDB a row_hash and its bucket.
-- A key may repeat.
with

{% if has_row_hash %}
    -- The digests are slow to compute and group, so they are left to the buckets that differ.
    changed_buckets as (
        select bucket
        from (
            select
                bucket,
                -1 - cast(row_hash as hugeint) as weight
            from ({{ old_rows }}) as old_version
            union all
            select
                bucket,
                1 + cast(row_hash as hugeint) as weight
            from ({{ new_rows }}) as new_version
        ) as weights
        group by bucket
        having sum(weight) != 0
    ),
{% endif %}

all_rows as (
    {% for side, rows in [(-1, old_rows), (1, new_rows)] %}
        select
            {{ side }} as side,
            version_rows.*
        from ({{ rows }}) as version_rows
        {% if has_row_hash %}
            where version_rows.bucket in (select changed_buckets.bucket from changed_buckets)
        {% endif %}
        {% if not loop.last %}union all{% endif %}
    {% endfor %}
),

surpluses as (
    select
        row_digest,
        sum(side) as surplus
    from all_rows
    group by row_digest
    having sum(side) != 0
),

unmatched as (
    select all_rows.*
    from all_rows
    inner join surpluses on all_rows.row_digest = surpluses.row_digest
    where all_rows.side * surpluses.surplus > 0
    qualify row_number() over (partition by all_rows.row_digest) <= abs(surpluses.surplus)
),

numbered as (
    select
        *,
        row_number() over (partition by side, key_digest order by row_digest) as occurrence
    from unmatched
),

old_rows as (
    select * from numbered
    where side = -1
),

new_rows as (
    select * from numbered
    where side = 1
),

pairs as (
    select
        {% for column in columns %}
            old_rows.{{ column }} as old_{{ column }},
            new_rows.{{ column }} as new_{{ column }},
            {{ differences[loop.index0] }} as differs_{{ column }},
        {% endfor %}
        coalesce(old_rows.key_digest, new_rows.key_digest) as key_digest,
        case
            when old_rows.side is null then 'added'
            when new_rows.side is null then 'removed'
            else 'changed'
        end as kind
    from old_rows
    full join new_rows
        on old_rows.key_digest = new_rows.key_digest and old_rows.occurrence = new_rows.occurrence
),

counts as (
    select
        kind as counted_kind,
        {% for column in columns %}
            countif(differs_{{ column }}) as count_{{ column }},
        {% endfor %}
        count(*) as row_count
    from pairs
    group by kind
),

examples as (
    select * from pairs
    qualify row_number() over (partition by kind order by key_digest) <= {{ example_count }}
)

select
    examples.*,
    counts.*
from examples
inner join counts on examples.kind = counts.counted_kind
order by examples.kind, examples.key_digest
