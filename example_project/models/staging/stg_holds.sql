select hold_id, branch_id, placed_at, collected_at
from {{ source('desk', 'holds') }}
