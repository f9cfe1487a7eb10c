select
    load_id,
    source,
    origin,
    status,
    status = 'loaded' as is_standing,
    is_sample,
    rows_read,
    rows_landed,
    rows_rejected,
    rows_duplicate,
    coalesce(rows_erased, 0) as rows_erased,
    pruned_at is not null as is_pruned,
    rows_deleted is not null and depends_on is null as is_full_sync,
    coalesce(first_date = last_date, false) as is_single_day,
    revision,
    loaded_at
from {{ source('ledger', 'loads') }}
