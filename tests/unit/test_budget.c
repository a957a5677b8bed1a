#include <errno.h>

#include "tests/unit/suite.h"
#include "vmmap/base/budget.h"

#define MIB (1024ULL * 1024)
#define SECOND 1000000000ULL

static void one_process_cannot_spend_what_is_the_others(void **state)
{
	struct budget *all = budget_new(NULL), *greedy = budget_new(all), *other = budget_new(all);

	assert_int_equal(budget_spend(greedy, EXPENSE_COPIED_FILES, 256 * MIB), 0);
	assert_int_equal(budget_spend(greedy, EXPENSE_COPIED_FILES, 1), -EDQUOT);
	assert_text(
		budget_next_refusal(greedy),
		"passed the limit of 256 MiB of ELF files embedded in others, so some of their code has no names.");
	assert_null(budget_next_refusal(greedy));
	assert_int_equal(budget_spend(other, EXPENSE_COPIED_FILES, 256 * MIB), 0);
	budget_release(other);

	struct budget *third = budget_new(all);

	assert_int_equal(budget_spend(third, EXPENSE_COPIED_FILES, 1), -EDQUOT);
	assert_text(
		budget_next_refusal(third),
		"and others together passed the limit of 512 MiB of ELF files embedded in others, so some of their code has no names. Profile it alone, with -p.");
	budget_refund(greedy, EXPENSE_COPIED_FILES, MIB);
	assert_int_equal(budget_spend(third, EXPENSE_COPIED_FILES, MIB), 0);
	budget_release(all);
	budget_release(greedy);
	budget_release(third);
}

static void work_comes_back_with_time_and_memory_does_not(void **state)
{
	struct budget *all = budget_new(NULL), *own = budget_new(all);

	budget_move_to(own, 100 * SECOND);
	assert_int_equal(budget_spend(own, EXPENSE_SEARCHED_BYTES, 128 * MIB), 0);
	assert_int_equal(budget_spend(own, EXPENSE_CODE_NAMES, 256 * MIB), 0);
	budget_move_to(own, 103 * SECOND);
	assert_int_equal(budget_spend(own, EXPENSE_SEARCHED_BYTES, 3 * MIB + 1), -EDQUOT);
	assert_int_equal(budget_spend(own, EXPENSE_SEARCHED_BYTES, 3 * MIB), 0);
	assert_int_equal(budget_spend(own, EXPENSE_CODE_NAMES, 1), -EDQUOT);
	budget_release(all);
	budget_release(own);
}

SUITE(cmocka_unit_test(one_process_cannot_spend_what_is_the_others),
      cmocka_unit_test(work_comes_back_with_time_and_memory_does_not))
