{{ config(tags=['nightly']) }}

select
    *,
    greatest(coalesce(returned_on, current_date) - due_on, 0) as days_overdue
from {{ ref('stg_loans') }}
