{{ config(tags=['nightly']) }}

select loan_id, member_id, branch_id, item_type, lent_on, due_on, returned_on
from {{ source('desk', 'loans') }}
