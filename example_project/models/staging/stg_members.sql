{{ config(tags=['pii']) }}

select member_id, full_name, email, home_branch_id, joined_on
from {{ source('desk', 'members') }}
