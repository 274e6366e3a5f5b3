{{ config(tags=['pii']) }}

select members.full_name, members.email, loans.loan_id, loans.days_overdue
from {{ ref('fct_loans') }} as loans
join {{ ref('stg_members') }} as members using (member_id)
where loans.returned_on is null and loans.days_overdue > 0
