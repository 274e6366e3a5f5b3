select branch_id, branch_name, opened_on
from {{ ref('branches') }}
